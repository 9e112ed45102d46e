"""Runs a job over many files on every core, keeping their order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice, takewhile
from typing import TypeVar

import click

from dulcet.cli.terminal import printable
from dulcet.errors import AudioError

_Item = TypeVar("_Item")


def for_each_file(
    files: Sequence[str],
    job: Callable[[str], Iterable[_Item]],
    show: Callable[[_Item, str], None],
) -> bool:
    """Show what `job` yields for each file. A bad file gets one line and stops no other.

    Returns whether every file was read.
    """
    all_read = True
    for file, items in zip(files, _results(files, job), strict=True):
        try:
            for item in items:
                show(item, file)
        except AudioError as error:
            click.echo(f"Error: {printable(str(error))}", err=True)
            all_read = False
    return all_read


def _results(
    files: Sequence[str], job: Callable[[str], Iterable[_Item]]
) -> Iterator[Iterable[_Item]]:
    if len(files) == 1:
        yield job(files[0])  # Shown as it is read, which a live pipe needs.
        return
    cancelled = threading.Event()

    def collect(file: str, items: list[_Item]) -> None:
        items.extend(takewhile(lambda _: not cancelled.is_set(), job(file)))

    def when_done(future: Future[None], items: list[_Item]) -> Iterator[_Item]:
        wait([future])
        yield from items  # What came before any error.
        future.result()

    def start(file: str) -> Iterator[_Item]:
        items: list[_Item] = []
        return when_done(pool.submit(collect, file, items), items)

    # Threads are enough: decoding and the kernels release the GIL.
    threads = os.cpu_count() or 1
    pool = ThreadPoolExecutor(threads)
    submitted = map(start, files)
    try:
        window = deque(islice(submitted, 8 * threads))
        while window:
            yield window.popleft()
            window.extend(islice(submitted, 1))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)
