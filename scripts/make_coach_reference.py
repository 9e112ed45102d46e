"""Write dulcet/coach/reference.json from libritts-p: python scripts/make_coach_reference.py

It needs the `train` extra, finds the voices through DULCET_DATA, and takes some two minutes. It
prints the share of the reference recordings that is past each studio limit in engine/limits.py.
"""

import csv
import json
import os
import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, groupby
from pathlib import Path

import msgspec
import numpy as np
from coach_copies import Truth, random_copy
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from dulcet.coach import descriptors
from dulcet.coach.measures import MEASURES
from dulcet.coach.reference import REFERENCE_FILE, Estimator, Estimators, Range, Reference
from dulcet.coach.speech import Speech, find_speech, phrase_of, total_cues
from dulcet.coach.values import phrase_values, take_values
from dulcet.engine.feature_session import FeatureSession
from dulcet.engine.limits import LIMITS
from dulcet.models.uncertainty import Noise
from dulcet.stream.files import open_audio
from dulcet.stream.scorer import Scorer
from dulcet.stream.takes import TAKE_RATE

DATA = Path(os.environ.get("DULCET_DATA", "../shared/data"))
CREDITS = [
    "LibriSpeech (Panayotov, Chen, Povey, Khudanpur), CC BY 4.0",
    "LibriTTS and LibriTTS-R (Zen et al., Koizumi et al.), CC BY 4.0",
]
COPIES, COPY_SECONDS = 8, 12
MIN_SPEECH_SECONDS = 4


@dataclass
class Clip:
    row: dict[str, str]
    speech: Speech


def read_clips(scorer, name):
    with (DATA / name / "voices.csv").open() as table:
        rows = list(csv.DictReader(table))
    for row in rows:
        with open_audio(DATA / name / row["file"]) as audio:
            speech = find_speech(scorer, audio, 0, lambda _: None, {})
        if speech.speech_seconds >= MIN_SPEECH_SECONDS:
            yield Clip(row, speech)


def phrases_of(scorer, samples):
    phrases = []
    with FeatureSession(
        scorer.extractor, TAKE_RATE, on_measured=lambda *found: phrases.append(phrase_of(*found))
    ) as session:
        session.feed(samples)
        session.finish()
    return phrases


def syllable_rate(phrases):
    cues = total_cues(phrases)
    return cues.syllables_per_s / (1 - cues.pause_fraction)


def fit_estimators(scorer, clips):
    """From copies of one clip of each speaker. Speed is that of the original, times the copy's."""
    timing, fading, log_speed, reverberation = [], [], [], []
    chosen = {clip.row["speaker"]: clip.speech for clip in reversed(clips)}.values()
    typical = np.median([syllable_rate(speech.phrases) for speech in chosen])
    for seed, speech in enumerate(chosen):
        rng, samples = np.random.default_rng(seed), speech.samples[: COPY_SECONDS * TAKE_RATE]
        for copy, truth in [
            (samples, Truth()),
            *(random_copy(samples, rng) for _ in range(COPIES)),
        ]:
            phrases = phrases_of(scorer, copy)
            if sum(each.speech_seconds for each in phrases) >= 2.5:
                contours = [each.contours for each in phrases]
                timing.append(descriptors.timing(contours))
                fading.append(descriptors.fading(contours))
                log_speed.append(np.log(syllable_rate(speech.phrases) / typical * truth.speed))
                reverberation.append(truth.reverberation_seconds)
    network = MLPRegressor(
        hidden_layer_sizes=(12,), activation="tanh", solver="lbfgs", alpha=1.0, random_state=0
    )
    return Estimators(fit(Ridge(10), timing, log_speed), fit(network, fading, reverberation))


def fit(regressor, inputs, target):
    mean, sd = np.mean(inputs, axis=0), np.std(inputs, axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(np.clip((inputs - mean) / sd, -4, 4), target)
    if isinstance(regressor, Ridge):
        layers = [(regressor.coef_[:, None], np.array([regressor.intercept_]))]
    else:
        layers = zip(regressor.coefs_, regressor.intercepts_, strict=True)
    return Estimator(mean.tolist(), sd.tolist(), [(w.tolist(), b.tolist()) for w, b in layers])


def find_ranges(clips, with_words, estimators):
    def part(speech, phrases):
        values = phrase_values(phrases, speech.samples, estimators)
        return values | {"seconds": sum(each.speech_seconds for each in phrases)}

    by_speaker, halves = defaultdict(list), []
    for clip in clips:
        speech, middle = clip.speech, len(clip.speech.phrases) // 2
        values = take_values(speech, estimators) | {"seconds": speech.speech_seconds}
        by_speaker[clip.row["speaker"]].append(values)
        if middle:
            halves.append([part(speech, speech.phrases[s]) for s in np.s_[:middle, middle:]])
    # The reference clips come without their words. These have them, but are single sentences.
    for _, chapter in groupby(with_words, lambda clip: clip.row["chapter"]):
        clips = list(chapter)
        for some in (clips[first : first + 3] for first in range(0, len(clips) - 1, 3)):
            words = sum(len(clip.row["text"].split()) for clip in some)
            rate = 60 * words / sum(clip.speech.seconds for clip in some)
            seconds = sum(clip.speech.speech_seconds for clip in some)
            by_speaker[some[0].row["speaker"]].append(
                {"words_per_minute": rate, "seconds": seconds}
            )
    retests = [pair for own in by_speaker.values() for pair in combinations(own[:4], 2)]
    ranges = {}
    for name in MEASURES:
        # Every speaker counts the same, however many clips they have.
        values, weights = np.transpose(
            [
                (each[name], 1 / len(own))
                for own in by_speaker.values()
                for each in own
                if name in each
            ]
        )
        points = np.percentile(
            values, (1, 3, 5, 95, 97, 99), weights=weights, method="inverted_cdf"
        )
        ranges[name] = Range(tuple(points[2:4].tolist()), find_noise(name, halves, retests))
        print(f"{name}: percentiles 1, 3, 5, 95, 97 and 99 are {points.round(3)}")
        for kind, limit in LIMITS.items():
            if limit.measure == name:
                share = np.average(limit.excess(values, limit.studio) > 0, weights=weights)
                print(f"  {kind}: {share:.1%} are {limit.side} {limit.studio}")
    return ranges


def find_noise(name, halves, retests):
    """From the two halves of each clip, and from different clips of one speaker."""

    def differences(pairs):
        return np.transpose(
            [
                ((a[name] - b[name]) ** 2, 1 / a["seconds"] + 1 / b["seconds"])
                for a, b in pairs
                if name in a and name in b
            ]
        )

    # A measure that only a whole take has is known from the retests alone.
    has_halves = any(name in half for half, _ in halves)
    squares, inverse_seconds = differences(halves if has_halves else retests)
    second = np.mean(squares / inverse_seconds)
    squares, inverse_seconds = differences(retests)
    occasion = max(np.mean(squares - second * inverse_seconds) / 2, 0)
    return Noise(float(np.sqrt(second)), float(np.sqrt(occasion)))


def write_reference(scorer):
    clips = list(read_clips(scorer, "libritts-p"))
    estimators = fit_estimators(scorer, clips)
    reference = Reference(
        credits=CREDITS,
        voices=len({clip.row["speaker"] for clip in clips}),
        speech_seconds=float(np.median([clip.speech.speech_seconds for clip in clips])),
        ranges=find_ranges(clips, read_clips(scorer, "readers"), estimators),
        estimators=estimators,
    )
    rounded = json.loads(msgspec.json.encode(reference), parse_float=lambda x: round(float(x), 4))
    REFERENCE_FILE.write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    write_reference(Scorer("native"))
