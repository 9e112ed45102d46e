"""Rows that are written together."""

import msgspec

from dulcet.monitor.history.naming import Row


class CallRows(msgspec.Struct):
    """One call's rows as they now stand, with its scores, skips and alerts since the last batch.

    Attributes:
        received_ms: When Dulcet was given the call. Erasing its speaker after that drops it.
    """

    speaker: str
    received_ms: int
    channels: list[Row] = []
    scores: list[Row] = []
    skips: list[Row] = []
    alerts: list[Row] = []

    @property
    def size(self) -> int:
        return len(self.scores) + len(self.skips) + len(self.alerts)


class Batch(msgspec.Struct):
    """Calls by their streams, all scored by the one `model`."""

    model: Row
    calls: dict[str, CallRows] = {}

    @property
    def size(self) -> int:
        return sum(call.size for call in self.calls.values())
