"""`dulcet analyze`: listener agreement, label reliability and feature relevance."""

import json
from dataclasses import asdict
from pathlib import Path

import click

_TABLE = click.Path(path_type=Path)


@click.command("analyze")
@click.option("--ratings", type=_TABLE, required=True, help="Table of ratings.")
@click.option("--voices", type=_TABLE, help="Table of voices: their audio, speakers and groups.")
@click.option("--feature-table", type=_TABLE, help="Table of features to use instead of audio.")
@click.option(
    "--features",
    "--set",
    metavar="SET",
    help="native, egemaps, compare or obuchi, joined by +; or none.  [default: native]",
)
@click.option(
    "--band",
    type=click.Choice(["telephone", "wide"], case_sensitive=False),
    default="telephone",
    help="Hear 300–3400 Hz, as models do by default, or 60–7000 Hz.",
)
@click.option(
    "--trait", "traits", metavar="COLUMN", multiple=True, help="A further column of ratings."
)
@click.option("--raw", is_flag=True, help="Do not give every listener the same mean and spread.")
@click.option(
    "--within",
    metavar="COLUMN",
    help="Standardise within this group of --voices, or 'none'.  [default: sex, if given]",
)
@click.option("--format", "output", type=click.Choice(["table", "json"]), default="table")
def command(
    ratings: Path,
    voices: Path | None,
    feature_table: Path | None,
    features: str | None,
    band: str,
    traits: tuple[str, ...],
    raw: bool,
    within: str | None,
    output: str,
) -> None:
    """Measure how far listeners agree, and what in the audio they respond to."""
    if within and not (voices or feature_table):
        raise click.UsageError("--within names a column of --voices")
    if features and (feature_table or not voices):
        raise click.UsageError("--features is for the audio that --voices names")

    from dulcet.training.analysis import analyze
    from dulcet.training.analysis.text import describe
    from dulcet.training.tables import read_features, read_ratings, read_voices

    table = read_voices(voices, audio=False) if voices else None
    measured = read_features(feature_table, table) if feature_table else None
    table = measured.voices if measured else table
    rated = read_ratings(ratings, table.ids if table else None, extra=traits)
    groups = table.grouping(within) if table else None
    features = (features or ("native" if table and table.recordings else "none")).lower()
    if voices and not measured and features != "none":
        from dulcet.training.analysis.audio import measure

        judged = {voice for each in rated.values() for voice in each.voices}
        measured = measure(read_voices(voices), judged, features, band)
    speakers = table.speakers if table else None
    results = {
        target: analyze(each, measured, standardise=not raw, groups=groups, speakers=speakers)
        for target, each in rated.items()
    }
    if output == "json":
        click.echo(json.dumps({t: asdict(each) for t, each in results.items()}, allow_nan=False))
    else:
        click.echo("\n\n\n".join(describe(target, each) for target, each in results.items()))
