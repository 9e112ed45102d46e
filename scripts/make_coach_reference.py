"""Write dulcet/coach/reference.json from libritts-p: python scripts/make_coach_reference.py

It needs the `train` extra, finds the voices through DULCET_DATA, and takes some three minutes.
"""

import csv
import json
import os
import warnings
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import msgspec
import numpy as np
from coach_copies import Truth, random_copy
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

from dulcet.coach import descriptors
from dulcet.coach.clipping import Amplitudes
from dulcet.coach.contours import Contours, trace
from dulcet.coach.measures import MEASURES
from dulcet.coach.measuring import find_pauses, measure
from dulcet.coach.reference import REFERENCE_FILE, Estimator, Estimators, Range, Reference
from dulcet.models.uncertainty import Noise
from dulcet.stream.files import open_audio
from dulcet.stream.takes import TAKE_RATE, TakeBuffer

DATA = Path(os.environ.get("DULCET_DATA", "../shared/data")) / "libritts-p"
CREDITS = [
    "LibriSpeech (Panayotov, Chen, Povey, Khudanpur), CC BY 4.0",
    "LibriTTS and LibriTTS-R (Zen et al., Koizumi et al.), CC BY 4.0",
]
COPIES, COPY_SECONDS = 10, 12
MIN_SPEECH_SECONDS = 4
# The percentage of reference recordings beyond each limit. Faults that a voice can mimic get more,
# or they would be missed. Pauses get most: many clips open a chapter, and rest after its title.
BEYOND_LIMIT = {
    "level_dbfs": 0.3,
    "snr_db": 0.7,
    "treble_db": 1.5,
    "syllables_per_s": 2.0,
    "pitch_range_st": 0.7,
    "pause_seconds": 4.0,
    "pause_fraction": 2.5,
}
# The reference has next to none of these faults, so the limits are those of a good recording.
UPPER_LIMITS = {"clipped_fraction": 0.002, "reverberation_seconds": 0.2}
# Learners and children read more slowly than anyone here, and that is no fault.
SLOWEST_SHARE_OF_USUAL = 0.7


@dataclass
class Clip:
    speaker: str
    contours: Contours
    clipped_fraction: float
    copies: list[tuple[Contours, Truth]]


def read_clips():
    with (DATA / "voices.csv").open() as table:
        rows = list(csv.DictReader(table))
    copied = set()
    for seed, row in enumerate(rows):
        amplitudes = Amplitudes()
        with open_audio(DATA / row["file"]) as audio:
            buffer = TakeBuffer(audio, 0)
            for block in buffer.blocks():
                amplitudes.add(block[:, 0])
        samples = buffer.samples[:, 0]
        contours, copies = trace(samples), []
        if contours.speech_seconds < MIN_SPEECH_SECONDS:
            continue
        if row["speaker"] not in copied:
            copied.add(row["speaker"])
            rng = np.random.default_rng(seed)
            made = (random_copy(samples[: COPY_SECONDS * TAKE_RATE], rng) for _ in range(COPIES))
            copies = [(trace(copy), truth) for copy, truth in made]
        clipped = amplitudes.clipped_samples / audio.sample_rate / contours.speech_seconds
        yield Clip(row["speaker"], contours, clipped, copies)


def fit_estimators(clips):
    timing, fading, log_pace, reverberation = [], [], [], []
    for clip in clips:
        pace = len(descriptors.syllable_peaks(clip.contours)) / clip.contours.speech_seconds
        for contours, truth in [(clip.contours, Truth()), *clip.copies]:
            if contours.speech_seconds >= 2.5:
                timing.append(descriptors.timing(contours))
                fading.append(descriptors.fading(contours))
                log_pace.append(np.log(pace * truth.speed))
                reverberation.append(truth.reverberation_seconds)
    network = MLPRegressor(
        hidden_layer_sizes=(12,), activation="tanh", solver="lbfgs", alpha=1.0, random_state=0
    )
    return Estimators(fit(Ridge(10), timing, log_pace), fit(network, fading, reverberation))


def fit(regressor, inputs, target):
    mean, sd = np.mean(inputs, axis=0), np.std(inputs, axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(np.clip((inputs - mean) / sd, -4, 4), target)
    if isinstance(regressor, Ridge):
        layers = [(regressor.coef_[:, None], np.array([regressor.intercept_]))]
    else:
        layers = zip(regressor.coefs_, regressor.intercepts_, strict=True)
    return Estimator(mean.tolist(), sd.tolist(), [(w.tolist(), b.tolist()) for w, b in layers])


def find_ranges(clips, estimators):
    def reading(contours, clipped):
        values = measure(contours, estimators, find_pauses(contours))
        return values | {"clipped_fraction": clipped, "seconds": contours.speech_seconds}

    readings, halves = defaultdict(list), []
    for clip in clips:
        readings[clip.speaker].append(reading(clip.contours, clip.clipped_fraction))
        middle = int(np.median(np.flatnonzero(clip.contours.speech)))
        parts = clip.contours.between(0, middle), clip.contours.between(middle, 2**31)
        halves.append([reading(part, clip.clipped_fraction) for part in parts])
    retests = [pair for own in readings.values() for pair in combinations(own[:4], 2)]
    return {
        name: find_range(name, readings.values(), find_noise(name, halves, retests))
        for name in MEASURES
    }


def find_range(name, readings, noise):
    """Every speaker counts the same, however many clips they have."""
    values, weights = np.transpose(
        [(each[name], 1 / len(own)) for own in readings for each in own if name in each]
    )
    beyond = BEYOND_LIMIT.get(name, 0)
    lowest, low, high, highest = np.percentile(
        values, (beyond, 5, 95, 100 - beyond), weights=weights, method="inverted_cdf"
    ).tolist()
    if name == "syllables_per_s":
        lowest = SLOWEST_SHARE_OF_USUAL * low
    return Range((low, high), (lowest, UPPER_LIMITS.get(name, highest)), noise)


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

    squares, inverse_seconds = differences(halves)
    second = np.mean(squares / inverse_seconds)
    squares, inverse_seconds = differences(retests)
    occasion = max(np.mean(squares - second * inverse_seconds) / 2, 0)
    return Noise(float(np.sqrt(second)), float(np.sqrt(occasion)))


def write_reference(clips):
    estimators = fit_estimators(clips)
    reference = Reference(
        credits=CREDITS,
        voices=len({clip.speaker for clip in clips}),
        speech_seconds=float(np.median([clip.contours.speech_seconds for clip in clips])),
        ranges=find_ranges(clips, estimators),
        estimators=estimators,
    )
    rounded = json.loads(msgspec.json.encode(reference), parse_float=lambda x: round(float(x), 4))
    REFERENCE_FILE.write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    write_reference(list(read_clips()))
