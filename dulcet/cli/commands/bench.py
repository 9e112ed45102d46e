"""`dulcet bench`."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from dulcet.cli import options

_SECONDS = options.Number(1, 7.5)


@click.command("bench", context_settings={"show_default": True})
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option(
    "--url", help="Measure this server, which keeps none of it. Uses DULCET_TOKEN if set."
)
@options.model
@click.option("--workers", type=click.IntRange(min=1), default=1, help="Of the local server.")
@click.option(
    "--length",
    "lengths",
    type=_SECONDS,
    multiple=True,
    default=(2, 4, 6),
    help="Utterance seconds to time on one stream. May be repeated.",
)
@click.option("--repeats", type=click.IntRange(1, 1000), default=3, help="Utterances per length.")
@click.option(
    "--streams",
    type=click.IntRange(1, 10_000),
    multiple=True,
    help="Measure this many streams, in place of the search for capacity. May be repeated.",
)
@click.option("--max-streams", type=click.IntRange(1, 10_000), default=2000, help="For the search.")
@click.option("--seconds", type=options.Number(3, 600), default=40, help="At each level of load.")
@click.option(
    "--p99", "p99_ms", type=options.Number(0), default=100, help="Milliseconds that must hold."
)
@click.option("--format", "output_format", type=click.Choice(["table", "json"]), default="table")
@click.option("--plots", type=click.Path(path_type=Path), help="Write plots into this folder.")
def command(
    files: tuple[str, ...],
    url: str | None,
    model: str,
    workers: int,
    lengths: tuple[float, ...],
    repeats: int,
    streams: tuple[int, ...],
    max_streams: int,
    seconds: float,
    p99_ms: float,
    output_format: str,
    plots: Path | None,
) -> None:
    """Measure latency and capacity, on your audio or the bundled sample.

    Streams run in real time, so the defaults take about ten minutes.
    """
    import msgspec

    from dulcet.bench.report import Plan, as_table, benchmark
    from dulcet.bench.server import launch, serve_command
    from dulcet.bench.stages import time_stages
    from dulcet.bench.wire import Target
    from dulcet.bench.workload import Workload
    from dulcet.stream.files import find_audio
    from dulcet.stream.scorer import SAMPLE_FILE, Scorer

    if plots:
        # A missing library or folder should show now, not after the run.
        from dulcet.bench.plots import save_plots

        plots.mkdir(parents=True, exist_ok=True)
    workload = Workload(find_audio(files or [SAMPLE_FILE]))
    plan = Plan(lengths, repeats, streams, max_streams, seconds, p99_ms)
    stages = None if url else time_stages(Scorer(model), workload)
    with ExitStack() as stack:
        server = (
            Target(url, os.environ.get("DULCET_TOKEN"))
            if url
            else stack.enter_context(launch(serve_command(model, workers)))
        )
        report = benchmark(server, workload, plan, stages, partial(click.echo, err=True))
    click.echo(as_table(report) if output_format == "table" else msgspec.json.encode(report))
    if plots:
        save_plots(report, plots)
