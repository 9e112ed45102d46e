"""Runs a job over many files on every core, keeping their order."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import takewhile
from typing import TypeVar

import click

from dulcet.cli.terminal import printable
from dulcet.errors import AudioError
from dulcet.parallel import in_order
from dulcet.stream.files import STANDARD_INPUT

_Item = TypeVar("_Item")


def for_each_file(
    files: Sequence[str],
    job: Callable[[str], Iterable[_Item]],
    show: Callable[[_Item, str], None],
) -> bool:
    """Show what `job` yields for each file. A bad file gets one line and stops no other.

    `job` may run in another process. Returns whether every file was read.
    """
    all_read = True
    with closing(_results(files, job)) as results:
        for file, items in zip(files, results, strict=True):
            try:
                for item in items:
                    show(item, file)
            except AudioError as error:
                click.echo(f"Error: {printable(str(error))}", err=True)
                all_read = False
    return all_read


def _results(
    files: Sequence[str], job: Callable[[str], Iterable[_Item]]
) -> Generator[Iterable[_Item], None, None]:
    if len(files) == 1:
        yield job(files[0])  # Shown as it is read, which a live pipe needs.
        return
    cancelled = threading.Event()

    def collect(file: str) -> tuple[list[_Item], AudioError | None]:
        items: list[_Item] = []
        try:
            items.extend(takewhile(lambda _: not cancelled.is_set(), job(file)))
        except AudioError as error:
            return items, error
        return items, None

    # A child process has no standard input.
    futures = in_order(collect, files, may_fork=STANDARD_INPUT not in files)
    try:
        yield from (_replayed(*future.result()) for future in futures)
    finally:
        cancelled.set()
        futures.close()


def _replayed(items: list[_Item], error: AudioError | None) -> Iterator[_Item]:
    yield from items
    if error:
        raise error
