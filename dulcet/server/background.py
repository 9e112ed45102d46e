"""Runs long jobs in child processes of low priority, so that they yield to live calls.

A thread would share the interpreter's lock with the event loop, and could not be stopped.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from dulcet.errors import DulcetError
from dulcet.server.errors import named
from dulcet.stream.scorer import Scorer

# With two, a long recording does not hold up every short one.
_PROCESSES = 2
_IDLE_SECONDS = 300
_NICENESS = 10
_LENGTH_BYTES = 8
# The priority is lowered before the imports, which cost as much as minutes of audio.
_PROGRAM = (
    f"import os; getattr(os, 'nice', int)({_NICENESS});"
    "from dulcet.server.background import serve_jobs; serve_jobs()"
)

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class BackgroundJobs:
    """A process starts when it is first needed, with its own copy of `scorer`, and ends if idle."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._places = asyncio.Semaphore(_PROCESSES)
        self._idle: dict[asyncio.subprocess.Process, asyncio.TimerHandle] = {}

    async def run(
        self,
        job: Callable[Concatenate[Scorer, _Arguments], _Result],
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """`job(scorer, ...)`, for a module-level function whose arguments and result pickle.

        Cancelling this stops the job. Whatever goes wrong is raised as a `DulcetError`.
        """
        scorer = self._scorer
        source = (scorer.model.folder, scorer.profiles, scorer.card.network_sha256)
        async with self._places:
            process = await self._take_process()
            try:
                outcome: _Result | DulcetError = await _ask(process, (source, job, args, kwargs))
            except BaseException:
                _kill(process)
                raise
            loop = asyncio.get_running_loop()
            self._idle[process] = loop.call_later(_IDLE_SECONDS, self._retire, process)
        if isinstance(outcome, DulcetError):
            raise outcome
        return outcome

    async def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)
            await process.wait()

    async def _take_process(self) -> asyncio.subprocess.Process:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _PROGRAM),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            # Ctrl-C reaches the server alone.
            start_new_session=True,
        )

    def _retire(self, process: asyncio.subprocess.Process) -> None:
        self._idle.pop(process).cancel()
        _kill(process)


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()


async def _ask(process: asyncio.subprocess.Process, request: object) -> Any:
    assert process.stdin is not None and process.stdout is not None
    process.stdin.write(pickle.dumps(request))
    try:
        length = int.from_bytes(await process.stdout.readexactly(_LENGTH_BYTES))
        return pickle.loads(await process.stdout.readexactly(length))
    except asyncio.IncompleteReadError as error:
        raise named(error) from error


def serve_jobs() -> None:
    """The child's side: answer each request on standard input, until the server is gone."""
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # A library may print.
    scorer = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            source, job, args, kwargs = pickle.load(sys.stdin.buffer)
            try:
                scorer = scorer or _load_scorer(*source)
                outcome = job(scorer, *args, **kwargs)
            except Exception as error:
                outcome = named(error)
            reply = pickle.dumps(outcome)
            replies.write(len(reply).to_bytes(_LENGTH_BYTES) + reply)
            replies.flush()


def _load_scorer(folder: str, profiles: list[Any], network_sha256: str) -> Scorer:
    with suppress(DulcetError):
        scorer = Scorer(folder, listeners=profiles)
        if scorer.card.network_sha256 == network_sha256:
            return scorer
    raise RuntimeError(f"{folder} has changed since the server started: restart it")
