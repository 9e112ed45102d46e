"""`dulcet rate`: a listening test in the browser."""

import shlex
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dulcet.cli import options
from dulcet.cli.hosting import hosting_options

if TYPE_CHECKING:
    from dulcet.listening.app import Pages
    from dulcet.listening.design import Design
    from dulcet.listening.trials import TrialRunner
    from dulcet.training.tables import Voices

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
    "--question",
    "questions",
    metavar="NAME[=WORDING]",
    multiple=True,
    help="Ask this of each clip as well as likability, to train a trait. May be repeated.",
)
@click.option("--plan", is_flag=True, help="Only say how many listeners and minutes it will take.")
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
    questions: tuple[str, ...],
    plan: bool,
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
    from dulcet.listening.questions import parse_questions
    from dulcet.listening.recordings import FOLDER_GROUP, find_voices
    from dulcet.listening.schedule import BalancedSchedule
    from dulcet.listening.serving import ListeningServer, Site
    from dulcet.listening.setup import prepare
    from dulcet.listening.store import Store
    from dulcet.listening.trials import TrialRunner

    choices = {name: value for name, value in settings.items() if value is not None}
    if questions:
        choices["questions"] = parse_questions(questions)
    voices = find_voices(folder, folders_are_groups=settings["blocks"] == FOLDER_GROUP)
    if plan:
        click.echo(_planned(voices, choices, trials))
        return
    with Store(out) as store, Site(host, port, url) as site:
        design = prepare(store, voices, choices, trials)
        runner = TrialRunner(store, BalancedSchedule(design, store.listeners))
        for name in names or (() if store.listeners else _DEFAULT_LISTENERS):
            if not runner.was_renamed(name):
                runner.invite(name)
        write_voices(design, out)
        export = partial(write_judgements, store)
        export()
        server = ListeningServer(runner, site, export)
        _announce(runner, server.pages)
        server.serve_test()
    _sum_up(runner)


def _planned(voices: "Voices", choices: dict[str, Any], trials: int | None) -> str:
    from dulcet.listening.setup import prepare
    from dulcet.listening.store import Store

    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch)) as store:
        design = prepare(store, voices, choices, trials)
    return _plan_text(design, len({clip.speaker for clip in design.clips}))


def _plan_text(design: "Design", speakers: int) -> str:
    from dulcet.listening.plan import make_plan
    from dulcet.listening.schedule import BalancedSchedule

    size = (
        f"{len(design.clips)} clips of {speakers} speakers; "
        f"{BalancedSchedule(design, []).length} trials for each listener."
    )
    if speakers < len(design.recordings):
        size += " Without a voices table or --blocks folder, a subfolder counts as one speaker."
    return "\n".join([size, *make_plan(design, speakers).sentences()])


def _announce(runner: "TrialRunner", pages: "Pages") -> None:
    from dulcet.listening.progress import read_grouping

    speakers = read_grouping(runner.design, runner.folder).speakers
    click.echo(_plan_text(runner.design, speakers), err=True)
    click.echo("Give everyone their own link. Ctrl-C stops the test.\n", err=True)
    links = [("Organiser", pages.organiser_link)]
    links += [(listener.name, pages.link(listener)) for listener in runner.listeners]
    width = max(len(name) for name, _ in links)
    click.echo("\n".join(f"{name:{width}}  {link}" for name, link in links))


def _sum_up(runner: "TrialRunner") -> None:
    from dulcet.listening.export import judgements_file
    from dulcet.listening.recordings import VOICES_FILE
    from dulcet.training.tables import TARGETS

    answers = sum(len(listener.answered) for listener in runner.listeners)
    click.echo(f"\n{answers} answers are in {runner.folder}. The same command resumes.", err=True)
    if answers:
        table, blocks = (
            judgements_file(runner.design, runner.folder),
            runner.design.settings.blocks,
        )
        words = ["--voices", str(runner.folder / VOICES_FILE), f"--{table.stem}", str(table)]
        words += ["--within", blocks] if blocks else []
        for question in runner.design.settings.questions:
            words += [] if question.name in TARGETS else ["--trait", question.name]
        click.echo(f"To train: dulcet train {shlex.join(words)} --out my-model", err=True)
