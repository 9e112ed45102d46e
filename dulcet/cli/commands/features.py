"""`dulcet features`."""

import sys
from collections.abc import Iterator
from typing import BinaryIO

import click

from dulcet.cli import options
from dulcet.cli.script import script_options, script_text, script_words


@click.command("features")
@options.files
@click.option(
    "--set",
    "sets",
    metavar="SET",
    default="native",
    show_default=True,
    help="native, distilled, egemaps, compare, obuchi, wavlm or aligned; join several with +.",
)
@click.option(
    "--band", type=click.Choice(["telephone", "wide"]), default="telephone", show_default=True
)
@script_options
@options.channel
@options.end_silence
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["csv", "jsonl"], case_sensitive=False),
    default="csv",
    show_default=True,
)
def command(
    files: tuple[str, ...],
    sets: str,
    band: str,
    script: str | None,
    script_file: BinaryIO | None,
    channel: int | None,
    end_silence_ms: int,
    output_format: str,
) -> None:
    """Write one row of named features per utterance, or with a script per take."""
    import json

    from dulcet.cli.batch import for_each_file
    from dulcet.cli.terminal import printable
    from dulcet.engine.feature_session import FeatureSession
    from dulcet.engine.track import TrackEvent
    from dulcet.errors import AudioError
    from dulcet.features.band import BANDS
    from dulcet.features.extractor import Extractor
    from dulcet.features.sets import FeaturePlan
    from dulcet.spreadsheet import csv_line
    from dulcet.stream.files import Audio, find_audio, play_file
    from dulcet.stream.takes import measure_file

    paths = find_audio(files)
    extractor = Extractor(FeaturePlan.parse(sets, BANDS[band]))
    script = script_text(script, script_file)
    if extractor.needs_script != (script is not None):
        need = "needs --script" if script is None else "uses no script: add +aligned"
        raise click.UsageError(f"--set {sets} {need}")
    if script is not None and (unknown := [w.text for w in script_words(script) if w.guessed]):
        guessed = printable(" ".join(dict.fromkeys(unknown)))
        click.echo(f"Warning: not in the dictionary, so guessed from spelling: {guessed}", err=True)
    # The trainer takes a table that does not name its band to be of the telephone band.
    stated = {} if band == "telephone" else {"band": band}
    columns = ["file", *stated, "channel", "start", "end", *extractor.plan.names]

    def open_session(audio: Audio) -> FeatureSession:
        return FeatureSession(
            extractor,
            audio.sample_rate,
            channels=audio.channels,
            channel=channel,
            end_silence_ms=end_silence_ms,
        )

    def measure(path: str) -> Iterator[TrackEvent]:
        if script is None:
            yield from play_file(path, open_session)
        elif take := measure_file(extractor, path, script, channel):
            yield take
        else:
            raise AudioError(f"{path}: holds no speech to align")

    def show(event: TrackEvent, file: str) -> None:
        if event.type != "utterance":
            return
        file = click.format_filename(file)
        # By way of text, a float32 keeps its shortest exact form.
        features = map(float, event.features.astype(str))
        values = [*stated.values(), event.channel, event.start, event.end, *features]
        if output_format == "csv":
            print(csv_line([file, *values]), end="")
        else:
            print(json.dumps(dict(zip(columns, [file, *values], strict=True))))

    if output_format == "csv":
        print(csv_line(columns), end="")
    all_read = for_each_file(paths, measure, show)
    sys.exit(0 if all_read else 1)
