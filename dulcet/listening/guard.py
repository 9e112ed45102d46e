"""Keeps other sites' pages out of a test."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SameSiteOnly:
    """Middleware that refuses an unknown Host, and whatever a page of another origin asks for.

    Args:
        names: The host names that may reach the test. An IP address always may, because
            no other site can make one its own.
        public_url: Where a proxy shows the test, if one does.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], public_url: str = "") -> None:
        self._app, public = app, urlsplit(public_url.lower())
        self._names = {"localhost", public.hostname, *map(str.lower, names)} - {None}
        self._public_origin = f"{public.scheme}://{public.netloc}" if public_url else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (refusal := self._refusal(Headers(scope=scope))):
            app = PlainTextResponse(refusal, 403)
        await app(scope, receive, send_guarded)

    def _refusal(self, headers: Headers) -> str | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return "This test is not served under that name. The organiser can set it with --url."
        own = headers.get("origin") in (None, f"http://{host}", self._public_origin)
        # A link in an email is cross-site too, but the page that held it sees nothing.
        embedded = headers.get("sec-fetch-dest", "document") != "document"
        if not own or (embedded and headers.get("sec-fetch-site") != "same-origin"):
            return "Another site may not use this test."
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
