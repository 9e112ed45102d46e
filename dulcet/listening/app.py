"""The listeners' and the organiser's pages, and the requests that they make."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dulcet.listening.design import Listener, ListeningError
from dulcet.listening.progress import GOAL, measure_progress
from dulcet.listening.trials import TrialRunner

STATIC = Path(__file__).parent / "static"
MAX_BODY_BYTES = 4096
_STATUS = {"stale": 409, "unheard": 425, "unsaved": 503}


@dataclass(frozen=True)
class _Answer:
    trial: int
    answer: int


@dataclass(frozen=True)
class _Invitation:
    name: str


class Pages:
    """The routes of one test. Every handler runs on the event loop, so none needs a lock.

    Args:
        url: What the links begin with.
        on_answer: Called once an answer is on disk.
        closing_note: Gives what a listener who has finished is told, beside thanks.
    """

    def __init__(
        self,
        runner: TrialRunner,
        url: str,
        on_answer: Callable[[], None],
        closing_note: Callable[[], str] = str,
    ) -> None:
        self._runner, self._url = runner, url
        self._on_answer, self._closing_note = on_answer, closing_note

    @property
    def organiser_link(self) -> str:
        return f"{self._url}/organiser/{self._runner.design.organiser}"

    def link(self, listener: Listener) -> str:
        return f"{self._url}/listen/{listener.secret}"

    def app(self) -> Starlette:
        routes = [
            Route("/listen/{secret}", self._listener_page),
            Route("/listen/{secret}/trial", self._trial),
            Route("/listen/{secret}/audio/{trial:int}/{position:int}", self._audio),
            Route("/listen/{secret}/answer", self._answer, methods=["POST"]),
            Route("/organiser/{secret}", self._organiser_page),
            Route("/organiser/{secret}/progress", self._progress),
            Route("/organiser/{secret}/listeners", self._invite, methods=["POST"]),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]
        refusals = (ListeningError, msgspec.DecodeError, UnicodeDecodeError, RecursionError)
        handlers: dict[Any, Any] = {404: _not_found, **dict.fromkeys(refusals, _refused)}
        return Starlette(routes=routes, exception_handlers=handlers, max_body_size=MAX_BODY_BYTES)

    async def _listener_page(self, request: Request) -> Response:
        self._listener(request)
        return FileResponse(STATIC / "listen.html")

    async def _trial(self, request: Request) -> Response:
        listener = self._listener(request)
        trial = self._runner.current(listener)
        state = {
            "name": listener.name,
            "mode": self._runner.design.settings.mode,
            "answered": len(listener.answered),
            "total": self._runner.length(listener),
            "trial": trial and {"number": trial.number, "clips": len(trial.clips)},
            "closing_note": "" if trial else self._closing_note(),
        }
        return _json(state)

    async def _audio(self, request: Request) -> Response:
        trial, position = request.path_params["trial"], request.path_params["position"]
        content = self._runner.audio(self._listener(request), trial, position)
        return Response(content, media_type="audio/wav")

    async def _answer(self, request: Request) -> Response:
        listener = self._listener(request)
        given = msgspec.json.decode(await request.body(), type=_Answer)
        self._runner.answer(listener, given.trial, given.answer)
        self._on_answer()
        return await self._trial(request)

    async def _organiser_page(self, request: Request) -> Response:
        self._require_organiser(request)
        return FileResponse(STATIC / "organiser.html")

    async def _progress(self, request: Request) -> Response:
        self._require_organiser(request)
        design = self._runner.design
        listeners = [replace(each, trials=each.answered) for each in self._runner.listeners]
        progress = await asyncio.to_thread(measure_progress, design, listeners)
        report = msgspec.to_builtins(progress, str_keys=True)
        for row, listener in zip(report["listeners"], listeners, strict=True):
            row.update(link=self.link(listener), total=self._runner.length(listener))
        return _json(report | {"mode": design.settings.mode, "goal": GOAL})

    async def _invite(self, request: Request) -> Response:
        self._require_organiser(request)
        name = msgspec.json.decode(await request.body(), type=_Invitation).name
        listener = self._runner.invite(name)
        return _json({"name": listener.name, "link": self.link(listener)})

    def _listener(self, request: Request) -> Listener:
        for listener in self._runner.listeners:
            if _has_secret(request, listener.secret):
                return listener
        raise HTTPException(404)

    def _require_organiser(self, request: Request) -> None:
        if not _has_secret(request, self._runner.design.organiser):
            raise HTTPException(404)


def _has_secret(request: Request, secret: str) -> bool:
    return secrets.compare_digest(request.path_params["secret"].encode(), secret.encode())


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


async def _not_found(request: Request, error: Exception) -> Response:
    return FileResponse(STATIC / "unknown.html", 404)


async def _refused(request: Request, error: Exception) -> Response:
    return _json({"error": str(error)}, _STATUS.get(getattr(error, "code", ""), 400))
