"""Keeps other sites' pages out: the checks of Host and Origin, and the headers of every reply."""

import ipaddress
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = "default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'"


def with_headers(send: Send, *, cache: str, policy: str = "") -> Send:
    """`send`, with the security headers on each response. `policy` adds CSP directives."""
    headers: Mapping[str, str] = {
        **_HEADERS,
        "Cache-Control": cache,
        "Content-Security-Policy": f"{_POLICY}; {policy}" if policy else _POLICY,
    }

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(headers)
        await send(message)

    return sending


def trusts_origin(headers: Headers, schemes: Collection[str], others: Collection[str]) -> bool:
    """Whether a request comes from no page, from one of this host's, or from one of `others`."""
    origin, host = headers.get("origin"), headers.get("host", "").lower()
    return origin is None or origin in others or origin in {f"{s}://{host}" for s in schemes}


def hostname(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class SameSiteOnly:
    """Middleware that refuses an unknown Host, and whatever a page of another origin asks for.

    It guards a listening test, whose links carry their own secrets.

    Args:
        names: The host names that may reach the app. An IP address always may, because
            no other site can make one its own.
        public_url: Where a proxy shows the app, if one does.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], public_url: str = "") -> None:
        self._app, public = app, urlsplit(public_url.lower())
        self._names = {"localhost", public.hostname, *map(str.lower, names)} - {None}
        self._origins = [f"{public.scheme}://{public.netloc}"] if public_url else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope))):
            app = PlainTextResponse(refusal, 403)
        await app(scope, receive, with_headers(send, cache="no-store"))

    def _refusal(self, headers: Headers) -> str | None:
        name = hostname("//" + headers.get("host", ""))
        if name not in self._names and _address(name) is None:
            return "This test is not served under that name. The organiser can set it with --url."
        # A link in an email is cross-site too, but the page that held it sees nothing.
        embedded = headers.get("sec-fetch-dest", "document") != "document"
        foreign = embedded and headers.get("sec-fetch-site") != "same-origin"
        if foreign or not trusts_origin(headers, ["http"], self._origins):
            return "Another site may not use this test."
        return None
