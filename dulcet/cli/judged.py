"""The options by which `train` and `evaluate` take judged voices."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from dulcet.training.evaluation import Evaluation
    from dulcet.training.fitting.responses import Labelling
    from dulcet.training.fitting.results import Results
    from dulcet.training.fitting.sources import Tables

_Command = TypeVar("_Command", bound=Callable[..., None])
_TABLE = click.Path(path_type=Path)
_OPTIONS = (
    click.option(
        "--voices", type=_TABLE, help="Table of voices: their audio, speakers and groups."
    ),
    click.option("--ratings", type=_TABLE, help="Table of ratings."),
    click.option("--comparisons", type=_TABLE, help="Table of pairs or triplets."),
    click.option("--feature-table", type=_TABLE, help="Table of features to use instead of audio."),
    click.option(
        "--labels",
        type=click.Choice(["ewe", "mean"], case_sensitive=False),
        default="ewe",
        show_default=True,
        help="Weigh listeners by their agreement, or alike.",
    ),
    click.option(
        "--raw", is_flag=True, help="Do not give every listener the same mean and spread."
    ),
    click.option(
        "--within",
        metavar="COLUMN",
        help="Judge voices only against their own group, or 'none'.  [default: sex, if given]",
    ),
    click.option("--format", "output", type=click.Choice(["table", "json"]), default="table"),
)


def judged_options(command: _Command) -> _Command:
    """Add the options. `output` goes to `show`, and the others to `read_options`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def read_options(options: dict[str, Any]) -> "tuple[Tables, Labelling]":
    """The tables that the options name, and how to make labels of them."""
    from dulcet.training.fitting.responses import Labelling
    from dulcet.training.fitting.sources import Tables

    paths = (options[name] for name in ("voices", "ratings", "comparisons", "feature_table"))
    return Tables(*paths), Labelling(options["labels"], not options["raw"], options["within"])


def show(results: "Results | Evaluation", output: str) -> None:
    """Print the figures as tables or as JSON."""
    import msgspec

    from dulcet.training.output.text import as_text

    click.echo(msgspec.json.encode(results).decode() if output == "json" else as_text(results))
