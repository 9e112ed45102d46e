"""Rebuilds the bundled models from LibriTTS-P's labels and LibriTTS or LibriSpeech audio.

python -m dulcet.training.bundled --labels LibriTTS-P/data --audio LibriTTS
"""

from dataclasses import replace
from pathlib import Path

import click

from dulcet.errors import DulcetError
from dulcet.features.sets import FeaturePlan
from dulcet.models.model import BUNDLED_FOLDER, Model
from dulcet.training.conditions import CONDITIONS
from dulcet.training.fitting.predictor import Learner
from dulcet.training.fitting.run import run_training
from dulcet.training.fitting.sources import from_audio
from dulcet.training.libritts import ABOUT, read_libritts
from dulcet.training.output.folder import check_destination, new_folder
from dulcet.training.output.text import as_text
from dulcet.training.recipes import RECIPES
from dulcet.training.succession import predecessors
from dulcet.training.train import write_model

FEATURES = {"native": "native", "standard": "native+egemaps", "deep": "native+wavlm"}
# More folds than usual, so that each fold's model is closer to the one that ships.
FOLDS = 10
# One split's correlation is about 0.01 of luck.
SPLITS = 3
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--labels", type=_FOLDER, required=True, help="Holds df1_en.csv to df3_en.csv.")
@click.option(
    "--audio",
    type=_FOLDER,
    required=True,
    multiple=True,
    help="Searched for clips, at any depth. May be repeated.",
)
@click.option(
    "--model",
    "names",
    type=click.Choice(list(FEATURES)),
    multiple=True,
    default=list(FEATURES),
    help="Only this model. May be repeated.",
)
@click.option("--out", type=click.Path(path_type=Path), default=BUNDLED_FOLDER)
@click.option(
    "--clips",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="The most clips to take of one speaker.",
)
def main(
    labels: Path, audio: tuple[Path, ...], names: tuple[str, ...], out: Path, clips: int
) -> None:
    """Train the bundled models, and replace those in the package or in --out.

    Each takes over the profiles of the package's model of its name.
    """
    try:
        for name in names:
            check_destination(out / name, replace=True)
        voices, responses = read_libritts(labels, audio, clips)
        for name in names:
            source = from_audio(voices, responses, FeaturePlan.parse(FEATURES[name]), [*CONDITIONS])
            learner = Learner(RECIPES["default"], dims=2)
            run = run_training(learner, source, responses, FOLDS, SPLITS)
            with new_folder(out / name, replace=True) as draft:
                card = write_model(run, draft, replace(ABOUT, name=name))
                if (BUNDLED_FOLDER / name).exists():
                    earlier = predecessors(Model(draft), Model(BUNDLED_FOLDER / name), source)
                    replace(card, predecessors=earlier).write(draft)
            click.echo(f"{name}\n\n{as_text(run.results)}\n")
    except (DulcetError, OSError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
