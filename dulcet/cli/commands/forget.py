"""`dulcet forget`."""

from contextlib import closing

import click

from dulcet.cli import options
from dulcet.errors import DulcetError


@click.command("forget")
@click.argument("speaker")
@options.database
def command(speaker: str, database: str | None) -> None:
    """Erase one speaker's calls, scores and alerts from history.

    SPEAKER is the exact name. The server may be running. The exit status is 0 only once the rows,
    the tables' files and any queue on disk are clean.
    """
    from dulcet.monitor.history.disk_queue import DiskQueue
    from dulcet.monitor.history.engines import parse_url, sqlite_file
    from dulcet.monitor.history.erasure import erase
    from dulcet.monitor.history.store import Store

    if not speaker:
        raise click.BadParameter("the name is empty", param_hint="SPEAKER")
    url = parse_url(database)
    file = sqlite_file(url)
    if file is not None and not file.is_file() and not DiskQueue(url).files():
        raise DulcetError(f"{file}: there is no history here")
    with closing(Store(database)) as store:
        erased = erase(store, speaker)
    if not any(vars(erased).values()):
        raise DulcetError(f"history holds nothing on {speaker!r}")
    queued = f", queued calls {erased.queued_calls}" if erased.queued_calls else ""
    click.echo(
        f"Erased {speaker!r}: calls {erased.calls}, scores {erased.scores}, "
        f"alerts {erased.alerts}{queued}"
    )
