"""The limit on open files. Past it, connections are dropped without a word."""

import logging
import sys
from contextlib import suppress

# The process's own files. The rest is halved: refusals and dashboards need connections too.
_RESERVED = 24
# The most that every release of macOS grants, whatever hard limit it reports.
_MACOS_MOST = 10_240
_PLENTY = 2**16

_log = logging.getLogger(__name__)


def raise_limit() -> int:
    """Raise the soft limit as far as is allowed and useful, and return it."""
    if sys.platform == "win32":
        return _PLENTY
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return _PLENTY
    most = _PLENTY if hard == resource.RLIM_INFINITY else min(hard, _PLENTY)
    for wanted in (most, min(most, _MACOS_MOST)):
        if wanted > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                return wanted
    return soft


def streams_that_fit(wanted: int) -> int:
    """`wanted`, or as many streams as this process has files for, with a warning."""
    limit = raise_limit()
    fitting = max((limit - _RESERVED) // 2, 1)
    if fitting < wanted:
        _log.warning(
            "The limit of %d open files allows %d streams for each worker: raise `ulimit -Hn`",
            limit,
            fitting,
        )
    return min(fitting, wanted)
