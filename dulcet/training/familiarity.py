"""Fits the classifier behind the `unfamiliar` skip.

python -m dulcet.training.familiarity --audio LibriTTS --texts sentences.txt
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import numpy as np
import soxr
from sklearn.linear_model import LogisticRegression

from dulcet.engine.events import Utterance
from dulcet.engine.feature_session import FeatureSession
from dulcet.features.band import BANDS, Band
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.features.sets import FeaturePlan
from dulcet.models.familiarity import CLASSIFIERS_FILE, FAULTS, LIMIT, Classifiers, Fault, Weights
from dulcet.models.stored import write_json
from dulcet.stream.files import find_audio, read_audio
from dulcet.training.conditions import (
    CLEAN,
    HIGHER,
    LOWER,
    TRAINING_CONDITIONS,
    Random,
    Sound,
    degrade,
)
from dulcet.training.degradations import at_tempo
from dulcet.training.libritts import ABOUT
from dulcet.training.misreadings import MISREADINGS, espeak
from dulcet.training.parallel import run_all

_SPOILING = [name for name in TRAINING_CONDITIONS if name not in (CLEAN, HIGHER, LOWER)]
_SECONDS = 10
_COPIES = 3
# How far pitch and formants are scaled, to stand in for the children and basses that the corpus
# lacks. A child's are up to about 1.4 times a woman's.
_OTHER_BUILDS = {"as a child": (1.15, 1.45), "as a bass": (0.8, 0.93)}
_STRENGTH = 0.02
# Refusing a person is the worse mistake.
_PERSON_WEIGHT = 4.0


@dataclass(frozen=True)
class Example:
    """One short stream's utterances, and what is wrong with it, if anything."""

    kind: str
    fault: Fault | None
    utterances: list[Utterance]


def examples_of(band: Band, file: Path, text: str, seed: int) -> list[Example]:
    """The speaker in `file` as a person and misread, and espeak reading `text`."""
    extractor, found = Extractor(FeaturePlan.parse("native", band)), []
    for kind, fault, (samples, rate) in _streams(file, text, seed):
        with FeatureSession(extractor, rate) as session:
            events = session.feed(samples[: 2 * _SECONDS * rate]) + session.finish()
        found.append(Example(kind, fault, [e for e in events if isinstance(e, Utterance)]))
    return found


def _streams(file: Path, text: str, seed: int) -> Iterator[tuple[str, Fault | None, Sound]]:
    random = np.random.default_rng(seed)
    whole, rate = read_audio(file)
    voice = whole[: _SECONDS * rate, 0].copy()
    yield "a person", None, (voice, rate)
    for _ in range(_COPIES):
        yield "a person, degraded", None, _anywhere(voice, rate, random, clean_share=0)
    for kind, scales in _OTHER_BUILDS.items():
        scale = random.uniform(*scales)
        built = at_tempo(soxr.resample(voice, rate * scale, rate), rate, max(0.9 / scale, 0.5))
        yield f"a person, {kind}", None, _anywhere(built, rate, random)
    for kind, (fault, misread) in MISREADINGS.items():
        yield kind, fault, misread(*_anywhere(voice, rate, random, clean_share=0.7))
    yield "espeak", "synthesised", espeak(text, random)
    yield "espeak, degraded", "synthesised", _anywhere(*espeak(text, random), random, 0)


def _anywhere(samples: Float32s, rate: int, random: Random, clean_share: float = 0.5) -> Sound:
    """Under a random condition, so that no class is known by its room or line."""
    condition = CLEAN if random.random() < clean_share else random.choice(_SPOILING)
    copy, rate = degrade(samples[:, None], rate, str(condition), int(random.integers(2**32)))
    return copy[:, 0].copy(), rate


def fit_classifier(examples: Sequence[Example]) -> Weights:
    """Fit every utterance of `examples`."""
    native = np.array([each.native for example in examples for each in example.utterances])
    fault = np.array([example.fault or "" for example in examples for _ in example.utterances])
    person = fault == ""
    centre, spread = native[person].mean(axis=0), native[person].std(axis=0).clip(1e-3)
    standard = np.clip((native - centre) / spread, -LIMIT, LIMIT)
    weights, bias = [], []
    for name in FAULTS:
        rows = person | (fault == name)
        regression = LogisticRegression(
            C=_STRENGTH, class_weight={False: _PERSON_WEIGHT, True: 1}, max_iter=500
        ).fit(standard[rows], ~person[rows])
        weights.append(_rounded(regression.coef_[0]))
        bias.append(regression.intercept_[0])
    return Weights(_rounded(centre), _rounded(spread), tuple(weights), _rounded(np.array(bias)))


def gather_examples(band: Band, files: Sequence[Path], texts: Sequence[str]) -> list[list[Example]]:
    """`examples_of` each file, with `texts` in turn."""
    jobs = [partial(examples_of, band, f, texts[i % len(texts)], i) for i, f in enumerate(files)]
    return run_all("Making examples", jobs)


def one_clip_each(audio: Path, speakers: int) -> list[Path]:
    """A clip of each of at most so many speakers, whose number begins a clip's name."""
    clips = {re.split("[-_]", file.stem)[0]: file for file in map(Path, find_audio([audio]))}
    return [clips[name] for name in np.random.default_rng(0).permutation(sorted(clips))[:speakers]]


def _rounded(values: Float32s) -> tuple[float, ...]:
    return tuple(float(f"{value:.5g}") for value in values)


@click.command()
@click.option("--audio", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--texts", type=click.File(encoding="utf-8"), required=True, help="One to a line.")
@click.option("--speakers", type=click.IntRange(20), default=150, show_default=True)
def main(audio: Path, texts: Iterator[str], speakers: int) -> None:
    """Replace the package's classifiers. It needs espeak-ng."""
    files, lines, bands = one_clip_each(audio, speakers), list(texts), {}
    for name, band in BANDS.items():
        found = gather_examples(band, files, lines)
        bands[name] = fit_classifier([example for speaker in found for example in speaker])
    write_json(CLASSIFIERS_FILE, Classifiers(bands, ABOUT.credits[1:]))


if __name__ == "__main__":
    main()
