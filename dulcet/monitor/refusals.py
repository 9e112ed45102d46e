"""Calls that were turned away lately, totalled so that a flood of them takes no more room."""

from collections.abc import Iterable

import msgspec

from dulcet.monitor.calls import now_ms
from dulcet.server.observer import StreamInfo

SHOWN_MS = 15 * 60_000


class RefusalTotal(msgspec.Struct, frozen=True):
    """Calls of one protocol refused for one reason. `speaker` and `last_ms` are the latest's."""

    protocol: str
    code: str
    count: int
    first_ms: int
    last_ms: int
    speaker: str | None


class Refusals:
    """One worker's. A total is dropped when nothing has been added to it for `SHOWN_MS`."""

    def __init__(self) -> None:
        self._totals: list[RefusalTotal] = []

    def add(self, stream: StreamInfo, code: str) -> None:
        now = now_ms()
        refusal = RefusalTotal(stream.protocol, code, 1, now, now, stream.speaker)
        self._totals = merged([*self.recent(), refusal])

    def recent(self) -> list[RefusalTotal]:
        oldest = now_ms() - SHOWN_MS
        self._totals = [total for total in self._totals if total.last_ms > oldest]
        return self._totals


def merged(totals: Iterable[RefusalTotal]) -> list[RefusalTotal]:
    """One total for each protocol and reason."""
    by_kind: dict[tuple[str, str], RefusalTotal] = {}
    for total in sorted(totals, key=lambda each: each.last_ms):
        kind = (total.protocol, total.code)
        earlier = by_kind.get(kind)
        by_kind[kind] = (
            total
            if earlier is None
            else msgspec.structs.replace(
                total,
                count=earlier.count + total.count,
                first_ms=min(earlier.first_ms, total.first_ms),
            )
        )
    return list(by_kind.values())
