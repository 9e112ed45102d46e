"""Runs one job over many items on every core.

A third of the work on a recording holds the interpreter's lock, and all of aligning it does, so
threads fill three cores at most. Forked processes fill them all, and share the loaded models.
Forking is safe only on Linux, in a process with one thread. Elsewhere threads are used.
"""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from dulcet.errors import DulcetError

_CGROUP_LIMIT = Path("/sys/fs/cgroup/cpu.max")
# Items that are started ahead, for each core, so that one long item leaves no core idle.
_AHEAD = 8

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_Outcome = tuple[Any, Exception | None, list[Warning | str]]

# A forked process inherits its job, which therefore need not pickle.
_inherited: list[Callable[[int], Any]] = []


def usable_cores() -> float:
    """The cores that this process may run on, or its container's quota if that is less."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = float(len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1)
    with suppress(OSError, ValueError):  # Without a quota, the first word is "max".
        quota, period = map(float, _CGROUP_LIMIT.read_text().split())
        cores = min(cores, quota / period)
    return cores


def in_order(
    job: Callable[[_Item], _Result], items: Sequence[_Item], *, may_fork: bool = True
) -> Generator[Future[_Result], None, None]:
    """A future for each item. Closing this starts no more, and ends any process.

    `job` must give all that it does as its result, its exception or a warning, which must pickle.
    """
    workers = max(min(math.ceil(usable_cores()), len(items)), 1)
    forks = may_fork and workers > 1 and sys.platform == "linux" and threading.active_count() == 1
    # The workers fill the cores, so BLAS's own threads would only wait for each other.
    with threadpool_limits(1, user_api="blas"):
        run = _in_processes if forks else _in_threads
        yield from run(lambda index: job(items[index]), len(items), workers)


def _in_threads(
    job: Callable[[int], _Result], count: int, workers: int
) -> Generator[Future[_Result], None, None]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield from _started_ahead((pool.submit(job, n) for n in range(count)), workers)
        pool.shutdown()
    finally:
        pool.shutdown(cancel_futures=True)


def _started_ahead(futures: Iterator[Future[_Result]], workers: int) -> Iterator[Future[_Result]]:
    started = deque(islice(futures, _AHEAD * workers))
    while started:
        started.extend(islice(futures, 1))
        yield started.popleft()


def _in_processes(
    job: Callable[[int], _Result], count: int, workers: int
) -> Generator[Future[_Result], None, None]:
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherit, (job,))
    # A worker that collected this process's garbage could wait for ever for that object's threads.
    gc.freeze()
    try:
        for future in _started_ahead((pool.submit(_run, n) for n in range(count)), workers):
            result, error, caught = future.result()
            for warning in caught:
                warnings.warn_explicit(warning, UserWarning, "dulcet", 0, __name__)
            done: Future[_Result] = Future()
            if error:
                done.set_exception(error)
            else:
                done.set_result(result)
            yield done
    except BrokenExecutor as error:
        raise DulcetError("a worker process was killed, perhaps for lack of memory") from error
    finally:
        gc.unfreeze()
        for child in set(multiprocessing.active_children()) - others:
            child.kill()
        pool.shutdown()


def _inherit(job: Callable[[int], Any]) -> None:
    _inherited.append(job)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> _Outcome:
    result, failure = None, None
    with warnings.catch_warnings(record=True) as caught:
        try:
            result = _inherited[-1](index)
        except DulcetError as error:
            failure = error
    return result, failure, [each.message for each in caught]
