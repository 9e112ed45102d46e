"""Jobs on every core, with a progress bar on standard error."""

from collections.abc import Callable, Sequence
from contextlib import closing
from operator import call
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from dulcet.parallel import in_order

_Result = TypeVar("_Result")


def run_all(
    description: str, jobs: Sequence[Callable[[], _Result]], *, may_fork: bool = False
) -> list[_Result]:
    """Each job's result, in order. After an error or an interrupt no more jobs are begun."""
    console = Console(stderr=True)
    with closing(in_order(call, jobs, may_fork=may_fork)) as futures:
        # A thread that refreshed the bar would rule out forking.
        shown = track(futures, description, len(jobs), auto_refresh=False, console=console)
        return [future.result() for future in shown]
