"""How errors are put to a peer."""

import logging

from starlette.responses import Response

from dulcet.engine.events import Error, to_json
from dulcet.errors import DulcetError, ProtocolError

_STATUSES = {
    "unauthorized": 401,
    "bad_host": 403,
    "bad_origin": 403,
    "idle": 408,
    "too_large": 413,
    "too_long": 413,
    "internal": 500,
    "over_capacity": 503,
    "shutting_down": 503,
    "disk_full": 507,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}

_log = logging.getLogger(__name__)


def named(error: Exception) -> DulcetError:
    """The error as a peer may hear it. A fault of our own is logged instead."""
    if isinstance(error, DulcetError):
        # The original's traceback would tie whoever keeps it into a cycle, for the collector.
        return DulcetError(str(error), code=error.code)
    _log.error("A stream or upload failed", exc_info=error)
    return DulcetError("the server failed on this stream", code="internal")


def shutting_down() -> ProtocolError:
    return ProtocolError("the server is shutting down", code="shutting_down")


def error_response(error: DulcetError) -> Response:
    """An `error` event as the body, under the HTTP status that fits its code."""
    status = _STATUSES.get(error.code, 400)
    body = to_json(Error(code=error.code, message=str(error)))
    return Response(body, status, _HEADERS.get(status), "application/json")
