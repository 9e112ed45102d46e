"""`dulcet rate`: a listening test in the browser."""

import shlex
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dulcet.cli import options
from dulcet.cli.hosting import hosting_options

if TYPE_CHECKING:
    from dulcet.listening.app import Pages
    from dulcet.listening.trials import TrialRunner

_DEFAULT_LISTENERS = ("listener-1", "listener-2", "listener-3")


@click.command("rate")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="listening-test",
    show_default=True,
    help="Folder for the results. A test that is already there resumes.",
)
@click.option(
    "--mode",
    type=click.Choice(["rating", "pairs", "triplets"], case_sensitive=False),
    help="A 7-point rating, the better of two, or the best of three.  [default: rating]",
)
@click.option(
    "--listener",
    "names",
    metavar="NAME",
    multiple=True,
    help="Make a link for this person. May be repeated.  [default: three links]",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 2000),
    help="The most for each listener, before a tenth are repeated.  [default: 60]",
)
@click.option(
    "--blocks",
    metavar="GROUP",
    type=str.casefold,
    help="Keep voices within their group: a column of the voices table, or 'folder'.",
)
@click.option(
    "--clips", type=click.IntRange(1, 1000), help="The most from one recording.  [default: 5]"
)
@click.option("--clip-seconds", type=options.Number(1, 30), help="The longest clip.  [default: 10]")
@hosting_options
def command(
    folder: Path,
    out: Path,
    names: tuple[str, ...],
    trials: int | None,
    host: str,
    port: int,
    url: str,
    **settings: Any,
) -> None:
    """Serve a listening test of the recordings in FOLDER, until Ctrl-C.

    Each subfolder is taken to be one speaker. FOLDER may hold a voices.csv, or be such a table.
    """
    from dulcet.listening.export import write_judgements, write_voices
    from dulcet.listening.recordings import FOLDER_GROUP, find_voices
    from dulcet.listening.schedule import BalancedSchedule
    from dulcet.listening.serving import ListeningServer, Site
    from dulcet.listening.setup import prepare
    from dulcet.listening.store import Store
    from dulcet.listening.trials import TrialRunner

    choices = {name: value for name, value in settings.items() if value is not None}
    voices = find_voices(folder, folders_are_groups=settings["blocks"] == FOLDER_GROUP)
    with Store(out) as store, Site(host, port, url) as site:
        design = prepare(store, voices, choices, trials)
        runner = TrialRunner(store, BalancedSchedule(design, store.listeners))
        for name in names or (() if store.listeners else _DEFAULT_LISTENERS):
            runner.invite(name)
        write_voices(design, out)
        export = partial(write_judgements, design, store.listeners, out)
        export()
        server = ListeningServer(runner, site, export)
        _announce(runner, server.pages)
        server.serve_test()
    _sum_up(runner)


def _announce(runner: "TrialRunner", pages: "Pages") -> None:
    from dulcet.training.fitting.sources import MIN_SPEAKERS

    clips, first = runner.design.clips, runner.listeners[0]
    speakers = len({clip.speaker for clip in clips})
    if speakers < MIN_SPEAKERS:
        warnings.warn(
            f"`dulcet train` needs {MIN_SPEAKERS} speakers, and this test has {speakers} "
            "(a subfolder counts as one, unless --blocks folder)",
            stacklevel=1,
        )
    click.echo(
        f"{len(clips)} clips of {speakers} speakers; {runner.length(first)} trials for each "
        "listener. Give everyone their own link. Ctrl-C stops the test.",
        err=True,
    )
    links = [("Organiser", pages.organiser_link)]
    links += [(listener.name, pages.link(listener)) for listener in runner.listeners]
    width = max(len(name) for name, _ in links)
    click.echo("\n".join(f"{name:{width}}  {link}" for name, link in links))


def _sum_up(runner: "TrialRunner") -> None:
    from dulcet.listening.export import judgements_file
    from dulcet.listening.recordings import VOICES_FILE

    answers = sum(len(listener.answered) for listener in runner.listeners)
    click.echo(f"\n{answers} answers are in {runner.folder}. The same command resumes.", err=True)
    if answers:
        table, blocks = (
            judgements_file(runner.design, runner.folder),
            runner.design.settings.blocks,
        )
        words = ["--voices", str(runner.folder / VOICES_FILE), f"--{table.stem}", str(table)]
        words += ["--within", blocks] if blocks else []
        click.echo(f"To train: dulcet train {shlex.join(words)} --out my-model", err=True)
