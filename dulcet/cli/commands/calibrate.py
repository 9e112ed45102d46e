"""`dulcet calibrate`: one listener's profile, from a table or by asking."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dulcet.cli import options
from dulcet.cli.hosting import hosting_options
from dulcet.errors import ProfileError

if TYPE_CHECKING:
    from dulcet.listening.serving import Site
    from dulcet.listening.store import Store
    from dulcet.models.model import Model
    from dulcet.models.profile import Profile
    from dulcet.training.tables import Voices

_PATH = click.Path(path_type=Path)
_DEFAULT_PAIRS = 40


@click.command("calibrate")
@options.model
@click.option("--voices", "source", type=_PATH, required=True, help="Table or folder of voices.")
@click.option("--comparisons", type=_PATH, help="Table of answers. Without it, a page asks.")
@click.option("--listener", "name", metavar="NAME", required=True, help="Whose profile it is.")
@click.option("--out", metavar="PROFILE", type=_PATH, required=True, help="JSON file to write.")
@click.option("--force", is_flag=True, help="Replace whatever is at PROFILE.")
@click.option("--pairs", type=click.IntRange(1, 500), help="How many to ask.  [default: 40]")
@click.option("--answers", type=_PATH, help="Folder for what is asked.  [default: beside PROFILE]")
@hosting_options
def command(
    model: str,
    source: Path,
    comparisons: Path | None,
    name: str,
    out: Path,
    force: bool,
    pairs: int | None,
    answers: Path | None,
    host: str,
    port: int,
    url: str,
) -> None:
    """Learn one listener's taste, for --listener on score, listen, serve and rank."""
    if comparisons and (pairs or answers):
        raise click.UsageError("--pairs and --answers are for asking, not for --comparisons")
    if out.is_dir() or not out.parent.is_dir():
        raise click.UsageError(f"--out takes a file in an existing folder, not {out}")

    from dulcet.cli.printers import printable
    from dulcet.listening.recordings import TEST_FILE, find_voices
    from dulcet.listening.serving import Site
    from dulcet.listening.store import Store
    from dulcet.listening.table_calibration import calibrate_from_table
    from dulcet.models.model import Model

    answers = answers or out.with_name(f"{out.stem}-answers")
    loaded = Model(model)

    def check(count: float) -> None:
        if not force:
            _check_destination(out, name, loaded, count)

    check(math.inf if comparisons or (answers / TEST_FILE).exists() else 0)
    voices = find_voices(source)
    if comparisons:
        profile = calibrate_from_table(loaded, voices, comparisons, name)
        check(profile.answers)
        profile.write(out)
    else:
        with Store(answers) as store, Site(host, port, url) as site:
            profile = _ask(loaded, voices, name, pairs, out, check, store, site)
    click.echo(f"{printable(profile.name)}: {profile.description}")
    click.echo(f"Wrote {out}. Use it with --listener.", err=True)


def _check_destination(out: Path, name: str, model: "Model", answers: float) -> None:
    """A profile may be all that is left of its answers, so only a fuller fit replaces it."""
    from dulcet.models.profile import Profile

    if not out.exists() or out.stat().st_size == 0:
        return
    with suppress(ProfileError):
        old = Profile.read(out)
        is_theirs = old.name.casefold() == name.strip().casefold()
        if is_theirs and old.model_sha256 == model.card.network_sha256 and old.answers <= answers:
            return
    raise ProfileError(f"{out}: already exists: give another --out, or --force to replace it")


def _ask(
    model: "Model",
    voices: "Voices",
    name: str,
    pairs: int | None,
    out: Path,
    check: Callable[[float], None],
    store: "Store",
    site: "Site",
) -> "Profile":
    from dulcet.listening.adaptive_schedule import CLIP_SECONDS, AdaptiveSchedule, candidates
    from dulcet.listening.export import write_judgements, write_voices
    from dulcet.listening.serving import ListeningServer
    from dulcet.listening.setup import prepare
    from dulcet.listening.trials import TrialRunner, tidy_name

    whose = tidy_name(name).casefold()
    choices = {"calibrating": whose, "mode": "pairs", "clips": 2, "clip_seconds": CLIP_SECONDS}
    design = prepare(
        store, candidates(voices), choices, pairs if store.design else pairs or _DEFAULT_PAIRS
    )
    schedule = AdaptiveSchedule(model, design, store.folder)
    runner = TrialRunner(store, schedule)
    listener = runner.invite(name)
    check(len(listener.answered))
    write_voices(design, store.folder)

    def fit() -> "Profile":
        return schedule.calibration(listener).profile()

    def export() -> None:
        write_judgements(design, [listener], store.folder)
        if listener.answered:
            fit().write(out)

    export()
    if not runner.is_finished(listener):
        server = ListeningServer(
            runner,
            site,
            export,
            closing_note=lambda: fit().description,
            is_over=lambda: runner.is_finished(listener),
        )
        click.echo(f"Open this link to answer {schedule.length} pairs. Ctrl-C pauses.", err=True)
        click.echo(server.pages.link(listener))
        server.serve_test()
    if not listener.answered:
        raise ProfileError("no pair was answered, so there is no profile")
    return fit()
