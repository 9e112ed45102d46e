"""The HTTP message signature on a Genesys AudioHook handshake."""

import base64
import hmac
import re
from collections.abc import Mapping, Sequence

from dulcet.protocols.adapter import same_secret

MAX_AGE_SECONDS = 10
_COVERED = (
    "@request-target",
    "@authority",
    "audiohook-organization-id",
    "audiohook-session-id",
    "audiohook-correlation-id",
    "x-api-key",
)
_INPUT = re.compile(r"(?P<label>[\w-]+)=(?P<parameters>\((?P<names>[^()]*)\);.*)")
_TIMES = re.compile(r";(created|expires)=([0-9]{1,15})(?=;|$)")


def sign(
    secret: bytes, target: str, headers: Mapping[str, str], *, nonce: str, now: float
) -> dict[str, str]:
    """The two headers that Genesys adds to `headers`, which include `host`."""
    names = " ".join(f'"{name}"' for name in _COVERED)
    parameters = (
        f'({names});keyid="{headers["x-api-key"]}";nonce="{nonce}";alg="hmac-sha256"'
        f";created={int(now)};expires={int(now) + MAX_AGE_SECONDS}"
    )
    digest = _digest(secret, target, headers, _COVERED, parameters)
    return {"signature-input": f"sig1={parameters}", "signature": f"sig1=:{digest}:"}


def verify(secret: bytes, target: str, headers: Mapping[str, str], *, now: float) -> bool:
    """Whether a fresh signature made with `secret` covers all that Genesys signs."""
    given = _INPUT.fullmatch(headers.get("signature-input", ""))
    if given is None:
        return False
    names = [name.strip('"') for name in given["names"].split()]
    times = {name: int(value) for name, value in _TIMES.findall(given["parameters"])}
    if sorted(names) != sorted(_COVERED):
        return False
    if abs(now - times.get("created", 0)) > MAX_AGE_SECONDS or now > times.get("expires", now):
        return False
    digest = _digest(secret, target, headers, names, given["parameters"])
    return same_secret(headers.get("signature", ""), f"{given['label']}=:{digest}:")


def _digest(
    secret: bytes, target: str, headers: Mapping[str, str], names: Sequence[str], parameters: str
) -> str:
    values = {**headers, "@request-target": target, "@authority": headers.get("host", "")}
    lines = [f'"{name}": {values.get(name, "")}' for name in names]
    signed = "\n".join([*lines, f'"@signature-params": {parameters}'])
    return base64.b64encode(hmac.digest(secret, signed.encode(), "sha256")).decode()
