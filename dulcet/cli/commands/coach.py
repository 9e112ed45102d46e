"""`dulcet coach`."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from dulcet.cli import options
from dulcet.cli.script import script_options, script_text

if TYPE_CHECKING:
    from dulcet.coach.comparison import Comparison
    from dulcet.coach.take import Take
    from dulcet.models.card import Card

# Without a terminal, as in a log, a line of progress is written this often.
_LOG_EVERY_SECONDS = 5


@click.command("coach")
@options.files
@script_options
@click.option(
    "--spec",
    type=click.Choice(["acx", "ebu-r128", "podcast"], case_sensitive=False),
    help="Also say what each take needs to be accepted under this specification.",
)
@click.option(
    "--pickups",
    "marker_files",
    metavar="FILE",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the best take's pickups as markers: FILE.txt for Audacity, FILE.csv for Reaper.",
)
@options.model
@options.channel
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json"], case_sensitive=False),
    default="table",
    show_default=True,
)
@click.option(
    "--html",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write a report that opens in any browser.",
)
def command(
    files: tuple[str, ...],
    script: str | None,
    script_file: BinaryIO | None,
    spec: str | None,
    marker_files: tuple[Path, ...],
    model: str,
    channel: int | None,
    output_format: str,
    html: Path | None,
) -> None:
    """Say what to change in each take, and which take to keep."""
    from dulcet.atomic import replacing
    from dulcet.cli.batch import for_each_file
    from dulcet.coach.analysis import coach_take
    from dulcet.coach.comparison import compare
    from dulcet.coach.report import render_report
    from dulcet.coach.take import Take
    from dulcet.errors import AudioError
    from dulcet.models.card import Card
    from dulcet.models.model import find_model
    from dulcet.stream.files import find_audio
    from dulcet.stream.scorer import Scorer

    # `--html take1.wav take2.wav`, with the report's name forgotten, must not cost a take.
    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{html} exists and is not a report", param_hint="--html")
    for file in marker_files:
        _check_marker_file(file)
    text = script_text(script, script_file)
    paths, card = find_audio(files), Card.read(find_model(model))
    scores_takes = text is not None and any(each.needs_script for each in card.plan.sets)
    script_scorer = Scorer(model, with_scripts=True) if scores_takes else None
    # The default model still finds the speech and the talkers for one that scores whole takes.
    scorer = Scorer(None if script_scorer else model)

    def job(path: str) -> Iterator[Take]:
        name = click.format_filename(path)
        try:
            yield coach_take(
                scorer,
                path,
                name=name,
                channel=channel,
                script=text,
                script_scorer=script_scorer,
                progress=partial(show_progress, name),
            )
        except AudioError as error:
            yield Take(name, error=str(error))
            raise

    takes: list[Take] = []
    with _progress() as show_progress:
        all_read = for_each_file(paths, job, lambda take, _: takes.append(take))
    comparison = compare(takes, trust_scores=card.better_than_chance, spec=spec)
    is_any_read = any(take.error is None for take in takes)
    if output_format == "json":
        _print_json(takes, comparison, card)
    elif is_any_read:
        _print_table(takes, comparison, card, spec)
    if html and is_any_read:
        with replacing(html) as draft:
            draft.write_text(render_report(takes, card, spec), encoding="utf-8")
    if marker_files and is_any_read:
        _write_markers(takes, comparison, marker_files)
    sys.exit(0 if all_read else 1)


@contextmanager
def _progress() -> Iterator[Callable[[str, str], None]]:
    """Gives a function that shows how far a file has got, on standard error."""
    from dulcet.cli.terminal import printable

    logged = time.monotonic()

    def log(name: str, words: str) -> None:
        nonlocal logged
        if time.monotonic() - logged > _LOG_EVERY_SECONDS:
            logged = time.monotonic()
            click.echo(printable(f"{name}: {words}"), err=True)

    # A spinner would need a thread, and the takes could then not be shared among processes.
    def overwrite(text: str) -> None:
        width = shutil.get_terminal_size().columns - 1
        click.echo(f"{text[-width:]:{width}}\r", err=True, nl=False)

    if not sys.stderr.isatty():
        yield log
        return
    try:
        yield lambda name, words: overwrite(printable(f"{name}: {words}"))
    finally:
        overwrite("")


def _check_marker_file(file: Path) -> None:
    from dulcet.coach.markers import WRITERS, holds_markers

    if file.suffix.lower() not in WRITERS:
        problem = "must end in .txt, for Audacity, or in .csv, for Reaper"
    elif file.is_file() and not holds_markers(file.read_text("utf-8", errors="replace")):
        problem = "exists and is not a list of pickups"  # It may well be the script.
    else:
        return
    raise click.BadParameter(f"{file} {problem}", param_hint="--pickups")


def _write_markers(
    takes: "list[Take]", comparison: "Comparison | None", files: tuple[Path, ...]
) -> None:
    from dulcet.atomic import replacing
    from dulcet.check.findings import counted
    from dulcet.coach.markers import WRITERS, all_markers

    best = comparison.best if comparison else [n for n, t in enumerate(takes) if t.error is None]
    take = takes[best[0]] if best else None
    if take is None or (take.script and not take.script.matches):
        raise click.ClickException("no take is fit to keep, so no pickups were written")
    for file in files:
        with replacing(file) as draft:
            draft.write_text(WRITERS[file.suffix.lower()](take), encoding="utf-8")
        markers = counted(len(all_markers(take)), "marker")
        click.echo(f"Wrote {markers} for take {best[0] + 1} to {file}", err=True)


def _print_json(takes: "list[Take]", comparison: "Comparison | None", card: "Card") -> None:
    import msgspec

    from dulcet.cli.terminal import write_utf8
    from dulcet.coach.reference import reference

    usual = {name: each.usual for name, each in reference().ranges.items()}
    result = {"model": card.name, "takes": takes, "comparison": comparison, "usual": usual}
    write_utf8()
    print(msgspec.json.encode(result).decode())


def _print_table(
    takes: "list[Take]", comparison: "Comparison | None", card: "Card", spec: str | None
) -> None:
    from rich.console import Console

    from dulcet.coach.text import comparison_text, take_text
    from dulcet.coach.wording import small_print

    console = Console(highlight=False, markup=False, emoji=False)
    sections = [take_text(number, take, spec) for number, take in enumerate(takes, 1)]
    for section in [*sections, *([comparison_text(comparison)] if comparison else [])]:
        for part in section:
            console.print(part)
        console.print()
    console.print(" ".join(small_print(card)), style="dim")
