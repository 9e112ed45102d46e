"""History over HTTP, as JSON and CSV. Starlette runs these plain functions in threads."""

import csv
import io
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from dulcet.errors import ProtocolError
from dulcet.monitor.feed import Feed
from dulcet.monitor.history.recorder import Recorder
from dulcet.protocols.adapter import MAX_NAME_LENGTH, parse_query
from dulcet.spreadsheet import as_text

_RECENT_ROWS = 12
# A long export shares the interpreter with live calls, so it may take only this much of it.
_EXPORT_SHARE = 0.2
_WHO = ("speaker", "call", "stream", "channel", "model_name", "model")
_ESTIMATE = ("speech_seconds", "likability", "stderr", "percentile", "low", "high")
_CUES = ("pitch_hz", "pitch_range_st", "syllables_per_s", "level_dbfs", "snr_db")
_COLUMNS = {
    "calls": ("started", *_WHO, "protocol", "seconds", "utterances", *_ESTIMATE),
    "days": ("day", "speaker", "channel", "model_name", "model", "calls", "utterances", *_ESTIMATE),
    "scores": (
        *("time", *_WHO, "start", "end", "speech_seconds", "likability", "percentile"),
        *("attractiveness", *_CUES, "clipped_fraction", "listeners"),
    ),
}

_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH, pattern=r"\A[^\x00]*\Z")]
_Row = dict[str, Any]


@dataclass(frozen=True)
class _Query:
    speaker: _Name | None = None
    search: _Name = ""
    utc_offset_minutes: Annotated[int, msgspec.Meta(ge=-1440, le=1440)] = 0


class HistoryPages:
    """Each page imports `queries` itself, to keep SQLAlchemy out of the server's start."""

    def __init__(self, recorder: Recorder, feed: Feed) -> None:
        self._recorder, self._feed = recorder, feed

    def routes(self) -> list[Route]:
        return [
            Route("/api/recent", self._recent),
            Route("/api/speakers", self._speakers),
            Route("/api/history", self._history),
            *(Route(f"/api/{what}.csv", partial(self._export, what)) for what in _COLUMNS),
        ]

    async def _recent(self, request: Request) -> Response:
        return await run_in_threadpool(self._recent_without, list(self._feed.views()))

    def _recent_without(self, shown: list[str]) -> Response:
        from dulcet.monitor.history import queries

        with self._recorder.store().transaction() as connection:
            calls = queries.latest_calls(connection, None, _RECENT_ROWS, shown)
            alerts = queries.latest_alerts(connection, _RECENT_ROWS)
        return json_response({"calls": calls, "alerts": alerts})

    def _speakers(self, request: Request) -> Response:
        from dulcet.monitor.history import queries

        search = parse_query(request.query_params, _Query).search
        with self._recorder.store().transaction() as connection:
            return json_response({"speakers": queries.find_speakers(connection, search)})

    def _history(self, request: Request) -> Response:
        from dulcet.monitor.history import queries

        query = parse_query(request.query_params, _Query)
        with self._recorder.store().transaction() as connection:
            calls = queries.latest_calls(connection, query.speaker, queries.PAGE_ROWS)
        # Unnamed streams are different people, so they have no days.
        return json_response({"calls": calls, "days": self._days(query) if query.speaker else []})

    def _export(self, what: str, request: Request) -> Response:
        query = parse_query(request.query_params, _Query)
        if what == "days" and not query.speaker:
            raise ProtocolError("days.csv needs a speaker")
        # The first page is read now, so that an outage is an error and not an empty file.
        first = self._days(query) if what == "days" else self._page(what, query, None)
        headers = {"Content-Disposition": f'attachment; filename="dulcet-{what}.csv"'}
        return StreamingResponse(self._csv(what, query, first), 200, headers, "text/csv")

    def _csv(self, what: str, query: _Query, rows: list[_Row]) -> Iterator[str]:
        columns = _COLUMNS[what]
        # Excel needs the byte-order mark to read anything beyond ASCII.
        yield "\ufeff" + ",".join(columns) + "\r\n"
        while rows:
            started = time.thread_time()
            text = _lines([_cell(flat.get(name)) for name in columns] for flat in map(_flat, rows))
            rows = [] if what == "days" else self._page(what, query, rows[-1])
            if rows and self._feed.worker_has_streams:
                time.sleep((time.thread_time() - started) * (1 / _EXPORT_SHARE - 1))
            yield text

    def _page(self, what: str, query: _Query, after: _Row | None) -> list[_Row]:
        from dulcet.monitor.history import queries

        with self._recorder.store().transaction() as connection:
            return queries.export_page(connection, what, query.speaker, after)

    def _days(self, query: _Query) -> list[_Row]:
        from dulcet.monitor.history import queries

        with self._recorder.store().transaction() as connection:
            days = queries.days(connection, query.speaker or "", query.utc_offset_minutes)
        return [day | {"speaker": query.speaker} for day in days]


def json_response(content: object) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _flat(row: _Row) -> _Row:
    times = {
        name.removesuffix("_ms"): datetime.fromtimestamp(value / 1000, UTC).isoformat(
            timespec="milliseconds"
        )
        for name, value in row.items()
        if name.endswith("_ms")
    }
    return row | times | (asdict(row["standing"]) if row.get("standing") else {})


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return msgspec.json.encode(value).decode() if value else None
    if isinstance(value, float):
        return round(value, 5)
    return as_text(value) if isinstance(value, str) else value


def _lines(rows: Iterable[list[object]]) -> str:
    text = io.StringIO()
    # Unquoted, "a;=b" would split into a formula where spreadsheets expect semicolons.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
