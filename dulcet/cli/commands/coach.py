"""`dulcet coach`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from dulcet.cli import options
from dulcet.cli.script import script_options, script_text, script_words

if TYPE_CHECKING:
    from dulcet.coach.comparison import Comparison
    from dulcet.coach.take import Take
    from dulcet.models.card import Card


@click.command("coach")
@options.files
@script_options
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
    from dulcet.models.model import Model, find_model
    from dulcet.stream.files import find_audio
    from dulcet.stream.scorer import Scorer
    from dulcet.stream.takes import TakeScorer

    # `--html take1.wav take2.wav`, with the report's name forgotten, must not cost a take.
    if html and html.is_file() and html.suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter(f"{html} exists and is not a report", param_hint="--html")
    text = script_text(script, script_file)
    if text is not None:
        script_words(text)
    paths, card = find_audio(files), Card.read(find_model(model))
    scores_takes = text is not None and any(each.needs_script for each in card.plan.sets)
    take_scorer = TakeScorer(Model(model)) if scores_takes else None
    # The default model still finds the speech and the talkers for one that scores whole takes.
    scorer = Scorer(None if take_scorer else model)
    scorer.warm_up()

    def job(path: str) -> Iterator[Take]:
        name = click.format_filename(path)
        try:
            yield coach_take(
                scorer, path, name=name, channel=channel, script=text, take_scorer=take_scorer
            )
        except AudioError as error:
            yield Take(name, error=str(error))
            raise

    takes: list[Take] = []
    all_read = for_each_file(paths, job, lambda take, _: takes.append(take))
    comparison = compare(takes, trust_scores=card.better_than_chance)
    is_any_read = any(take.error is None for take in takes)
    if output_format == "json":
        _print_json(takes, comparison, card)
    elif is_any_read:
        _print_table(takes, comparison, card)
    if html and is_any_read:
        with replacing(html) as draft:
            draft.write_text(render_report(takes, card), encoding="utf-8")
    sys.exit(0 if all_read else 1)


def _print_json(takes: "list[Take]", comparison: "Comparison | None", card: "Card") -> None:
    import msgspec

    from dulcet.cli.terminal import write_utf8
    from dulcet.coach.reference import reference

    usual = {name: each.usual for name, each in reference().ranges.items()}
    result = {"model": card.name, "takes": takes, "comparison": comparison, "usual": usual}
    write_utf8()
    print(msgspec.json.encode(result).decode())


def _print_table(takes: "list[Take]", comparison: "Comparison | None", card: "Card") -> None:
    from rich.console import Console

    from dulcet.coach.text import comparison_text, take_text
    from dulcet.coach.wording import small_print

    console = Console(highlight=False, markup=False, emoji=False)
    sections = [take_text(number, take) for number, take in enumerate(takes, 1)]
    for section in [*sections, *([comparison_text(comparison)] if comparison else [])]:
        for part in section:
            console.print(part)
        console.print()
    console.print(" ".join(small_print(card)), style="dim")
