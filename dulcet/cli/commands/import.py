"""`dulcet import`."""  # noqa: N999 (a command's module has the command's name)

import sys
from contextlib import closing
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from dulcet.cli import options


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("it is not a zone's name, such as Europe/Paris") from None


@click.command("import")
@click.argument("source", metavar="FOLDER|MANIFEST", type=click.Path(exists=True, path_type=Path))
@options.database
@options.model
@click.option(
    "--retention-days",
    type=options.Number(0, 36500, min_open=True),
    help="Change how long history is kept. The database remembers it.",
)
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first"]),
    help="How to read 03/04/2026, if the manifest's other dates do not show it.",
)
@click.option(
    "--time-zone",
    metavar="NAME",
    type=_zone,
    help="The zone of the manifest's times that have none.  [default: local]",
)
def command(
    source: Path,
    database: str | None,
    model: str,
    retention_days: float | None,
    dates: str | None,
    time_zone: ZoneInfo | None,
) -> None:
    """Score recordings of past calls into history.

    FOLDER has a subfolder for each speaker. MANIFEST is a CSV or xlsx table with the columns file
    and speaker, and optionally started, call, team and channel.

    Calls that are already there are passed over, so it is safe to run again. The server may be
    running. A file that cannot be read stops no other, and makes the exit status 1.
    """
    from dulcet.cli.import_progress import ImportProgress
    from dulcet.monitor.history.importing.archive import read_folder, read_manifest
    from dulcet.monitor.history.importing.importer import Importer, patiently
    from dulcet.monitor.history.store import Store
    from dulcet.stream.scorer import Scorer

    progress = ImportProgress()
    if source.is_dir():
        archive = read_folder(source, progress.warn)
    else:
        day_first = None if dates is None else dates == "day-first"
        archive = read_manifest(source, day_first, time_zone, progress.warn)
    for fault in archive.faults:
        progress.outcome("failed", fault)
    scorer = Scorer(model)
    scorer.warm_up()
    with closing(Store(database)) as store, progress:
        patiently(lambda: store.prepare(retention_days))
        Importer(store, scorer, progress).run(archive.recordings)
    click.echo(progress.summary())
    sys.exit(1 if progress.counts["failed"] else 0)
