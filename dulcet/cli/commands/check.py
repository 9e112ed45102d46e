"""`dulcet check`: pass or fail files against a specification, or a build against a good one."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from dulcet.cli import options
from dulcet.cli.terminal import printable
from dulcet.errors import AudioError, DulcetError

if TYPE_CHECKING:
    from dulcet.check.specs import Verdict

FAILED, NOT_JUDGED = 1, 2
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
@options.files
@click.option(
    "--spec",
    type=click.Choice(["acx", "ebu-r128", "podcast"], case_sensitive=False),
    help="The delivery specification that each FILE must meet.",
)
@click.option(
    "--against",
    "good",
    metavar="GOOD",
    type=click.Path(path_type=Path),
    help="A folder with a good build's lines, which pair by name with the new build's.",
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "junit"], case_sensitive=False),
    default="text",
    show_default=True,
)
@click.option("--script", metavar="FILE", type=_FILE, help="The text of each line, one a row.")
@click.option("--junit", metavar="FILE", type=_FILE, help="Also write JUnit XML.")
@click.option("--html", metavar="FILE", type=_FILE, help="Also write a page that plays each pair.")
@options.model
def command(
    files: tuple[str, ...], spec: str | None, good: Path | None, output: str, **for_builds: Any
) -> None:
    """Pass or fail recordings, and say what to change.

    \b
    dulcet check FILE... --spec NAME   are they fit to deliver?
    dulcet check NEW --against GOOD    is a voice's new build no worse?

    The exit status is 0 for a pass, 1 for a failure, and 2 if a build could not be judged.
    """
    if spec and not good:
        source = click.get_current_context().get_parameter_source
        given = [f"--{n}" for n in for_builds if source(n) is ParameterSource.COMMANDLINE]
        if given := given + ["--format junit"] * (output == "junit"):
            raise click.UsageError(f"{given[0]} goes with --against, not with --spec")
        raise SystemExit(_check_files(files, spec, output))
    if spec or not good:
        raise click.UsageError("give either --spec NAME or --against GOOD")
    if len(files) > 1:
        raise click.UsageError("--against takes one folder, the new build")
    raise SystemExit(_check_build(Path(files[0]), good, output, **for_builds))


def _check_build(
    new: Path,
    good: Path,
    output: str,
    *,
    script: Path | None,
    junit: Path | None,
    html: Path | None,
    model: str,
) -> int:
    import msgspec

    from dulcet.check.gate import check_build
    from dulcet.check.junit import junit_error, junit_report
    from dulcet.check.page import error_page, page
    from dulcet.check.text import build_lines
    from dulcet.stream.scorer import Scorer

    try:
        try:
            result = check_build(new, good, script=script, scorer=Scorer(model))
        except (DulcetError, OSError) as error:
            # An earlier run's report must not pass for this one's.
            if junit:
                _write(junit, junit_error(str(error)))
            if html:
                _write(html, error_page(str(error)))
            raise
        if junit:
            _write(junit, junit_report(result))
        if html:
            _write(html, page(result))
    except (DulcetError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else str(error)
        click.echo(f"Error: {printable(cause)}", err=True)
        return NOT_JUDGED
    if output == "json":
        click.echo(msgspec.json.encode(result).decode())
    elif output == "junit":
        click.echo(junit_report(result).encode())
    else:
        click.echo("\n".join(map(printable, build_lines(result))))
    return 0 if result.passed else FAILED


def _write(path: Path, text: str) -> None:
    from dulcet.atomic import replacing

    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def _check_files(paths: tuple[str, ...], spec: str, output: str) -> int:
    import msgspec

    from dulcet.check.findings import Finding
    from dulcet.check.specs import check_file
    from dulcet.check.text import verdict_lines
    from dulcet.cli.batch import for_each_file
    from dulcet.stream.files import find_audio

    files = find_audio(paths)
    results: dict[str, dict[str, object]] = {}

    def job(file: str) -> "Iterator[Verdict | Finding]":
        try:
            yield check_file(file, spec)
        except AudioError as error:
            yield Finding("unreadable", str(error))
            raise

    def show(verdict: "Verdict | Finding", file: str) -> None:
        if isinstance(verdict, Finding):
            results[file] = {"file": file, "passed": False, "findings": [verdict], "notes": []}
            return
        measures = {
            name: value for name, value in vars(verdict.measures).items() if name != "faults"
        }
        results[file] = {"file": file, **vars(verdict), "measures": measures}
        if output == "text":
            click.echo("\n".join(map(printable, verdict_lines(file, spec, verdict))))

    for_each_file(files, job, show)
    if output == "json":
        listed = [results[file] for file in files]
        click.echo(msgspec.json.encode({"spec": spec, "files": listed}).decode())
    return 0 if all(each["passed"] for each in results.values()) else FAILED
