"""Scores one channel's utterances and keeps its running estimate."""

import math
import time

import numpy as np

from dulcet.models.model import Model
from dulcet.models.profile import TASTE_CUES, Panel, voice_vector
from dulcet.stream.events import Running, Score, Skipped, Summary, Utterance

# The model's own figure for utterance noise counts as this many observations.
_PRIOR_UTTERANCES = 4


def noise_variance(noise: float, scatter: float, repeats: int) -> float:
    """The variance of one second's score: the model's `noise`, moved towards what was heard.

    `scatter` is the time-weighted squares of utterances about their speaker's mean, and `repeats`
    counts those beyond each speaker's first.
    """
    return (_PRIOR_UTTERANCES * noise**2 + scatter) / (_PRIOR_UTTERANCES + repeats)


class RunningMean:
    """A mean weighted by speech time, with its standard error.

    A reading of t seconds is taken to have variance noise² / t. The noise starts at the model's
    figure and moves to what this speaker shows, so even one reading has an error.
    """

    def __init__(self, noise: float) -> None:
        self.count = 0
        self.seconds = self.mean = self._scatter = 0.0
        self._noise = noise

    def add(self, value: float, seconds: float) -> None:
        self.count += 1
        self.seconds += seconds
        deviation = value - self.mean
        self.mean += deviation * seconds / self.seconds
        self._scatter += seconds * deviation * (value - self.mean)

    @property
    def stderr(self) -> float:
        return math.sqrt(noise_variance(self._noise, self._scatter, self.count - 1) / self.seconds)


class RunningScore:
    """One channel's scores so far, in constant memory."""

    def __init__(self, model: Model, channel: int) -> None:
        self._model, self._channel = model, channel
        self._likability = RunningMean(model.card.reference.likability_noise)
        self._voice_sum = np.zeros(len(model.card.consensus) + len(TASTE_CUES))

    def score(self, utterance: Utterance, panel: Panel, arrived: float) -> Score | Skipped:
        """Score `utterance`, whose last audio came at the `time.perf_counter` time `arrived`."""
        likabilities, merits = self._model.predict(utterance.features[None])
        likability, merit = float(likabilities[0]), merits[0].tolist()
        if not math.isfinite(likability + sum(merit)):
            return Skipped(
                channel=self._channel, start=utterance.start, end=utterance.end, reason="not_speech"
            )
        voice = voice_vector(self._model.card, merit, utterance.cues)
        self._likability.add(likability, utterance.speech_seconds)
        self._voice_sum += voice * utterance.speech_seconds
        attractiveness, listeners = panel.judge(voice)
        return Score(
            channel=self._channel,
            start=utterance.start,
            end=utterance.end,
            speech_seconds=utterance.speech_seconds,
            likability=round(likability, 5),
            percentile=round(self._model.percentile(likability), 2),
            attractiveness=attractiveness,
            merit=[round(value, 5) for value in merit],
            listeners=listeners,
            running=self._running(),
            cues=utterance.cues,
            latency_ms=round(1000 * (time.perf_counter() - arrived), 3),
        )

    def summary(self, panel: Panel) -> Summary:
        if self._likability.count == 0:
            return Summary(channel=self._channel, utterances=0, speech_seconds=0.0)
        running = self._running()
        attractiveness, listeners = panel.judge(self._voice_sum / self._likability.seconds)
        return Summary(
            channel=self._channel,
            utterances=self._likability.count,
            speech_seconds=running.speech_seconds,
            likability=running.likability,
            percentile=running.percentile,
            stderr=running.stderr,
            attractiveness=attractiveness,
            listeners=listeners,
        )

    def _running(self) -> Running:
        return Running(
            likability=round(self._likability.mean, 5),
            percentile=round(self._model.percentile(self._likability.mean), 2),
            stderr=round(self._likability.stderr, 5),
            speech_seconds=round(self._likability.seconds, 3),
        )
