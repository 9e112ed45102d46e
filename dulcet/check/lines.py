"""One recorded line of a voice, measured for comparison with another recording of it."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr

from dulcet.check.clicks import RATE
from dulcet.check.faults import FaultFinder
from dulcet.check.findings import Finding
from dulcet.check.frames import (
    DIGITAL_SILENCE,
    FRAME_SECONDS,
    FramePowers,
    decibels,
    runs,
    speech_frames,
    speech_power,
)
from dulcet.check.measuring import MAX_HOURS
from dulcet.check.spectra import SpectrumAnalyser
from dulcet.errors import AudioError
from dulcet.features.extractor import Measurement
from dulcet.features.kernels import Float32s, Float64s
from dulcet.models.card import LIKABILITY, trait_output
from dulcet.names import name_key
from dulcet.parallel import in_order
from dulcet.stream.files import find_audio, open_audio
from dulcet.stream.scorer import Scorer

_FULL_SCALE = 0.98
_SILENT_DB, _SHORTEST_SECONDS = -65, 0.05
# A shorter quiet is a consonant, not a pause.
_CLOSURE_FRAMES = 12
# A line is scored whole, so that two runs of it are not split at different pauses.
_END_SILENCE_MS = 1500


@dataclass(frozen=True, eq=False)
class Sound:
    """What needs no model. Times are in seconds, and levels in decibels.

    Attributes:
        start, end: Of the speech.
        speech_seconds: Without its pauses.
        level: Of the speech, below full scale.
        noise, first, last, peak: The quietest frames, the first, the last and the highest sample,
            relative to `level`.
        forwardness: Above zero if sounds start faster than they fade, as in speech played forwards.
    """

    sample_rate: int
    seconds: float
    start: float
    end: float
    speech_seconds: float
    longest_pause: tuple[float, float]
    level: float
    noise: float
    first: float
    last: float
    peak: float
    clipped_fraction: float
    forwardness: float
    spectrum: Float64s
    cepstra: Float32s
    faults: list[Finding]

    @property
    def length(self) -> float:
        """From the first word to the last."""
        return self.end - self.start


@dataclass(frozen=True, eq=False)
class Line:
    """A file, its sound unless it is silent, and its scores unless it is too short for them.

    Attributes:
        scores: Likability and each trait, in the model's own units.
        error: Why it could not be read.
    """

    path: Path
    sound: Sound | None = None
    pitch_hz: float | None = None
    scores: dict[str, float] = field(default_factory=dict)
    error: str | None = None


class _SoundAnalyser:
    def __init__(self, sample_rate: int) -> None:
        self._rate, self._faults = sample_rate, FaultFinder(sample_rate)
        self._resampler = soxr.ResampleStream(sample_rate, RATE, 1)
        self._frames, self._spectra = FramePowers(RATE), SpectrumAnalyser()
        self._direction = _Direction()
        self._samples = self._clipped = 0
        self._peak = 0.0

    def push(self, samples: Float32s, *, last: bool = False) -> None:
        sizes = np.abs(samples)
        self._samples += len(samples)
        self._clipped += int(np.count_nonzero(sizes >= _FULL_SCALE))
        self._peak = max(self._peak, float(sizes.max(initial=0)))
        self._faults.push(samples)
        resampled = self._resampler.resample_chunk(samples, last=last)
        for analyser in (self._frames, self._spectra, self._direction):
            analyser.push(resampled)

    def finish(self) -> Sound | None:
        self.push(np.empty(0, np.float32), last=True)
        powers, cepstra = self._frames.powers, self._spectra.cepstra()
        is_speech, power = speech_frames(powers), speech_power(powers)
        speech_seconds = (
            float(np.diff(runs(is_speech, joined_within=_CLOSURE_FRAMES)).sum()) * FRAME_SECONDS
        )
        if decibels(power) < _SILENT_DB or speech_seconds < _SHORTEST_SECONDS or not len(cepstra):
            return None
        edges = (runs(is_speech).ravel() * FRAME_SECONDS).tolist()
        pauses = zip(edges[1:-1:2], edges[2::2], strict=True)
        # Padding with zeros hides neither a cut nor noise.
        audible = powers[powers > max(DIGITAL_SILENCE, power * 1e-8)] / power
        return Sound(
            sample_rate=self._rate,
            seconds=self._samples / self._rate,
            start=edges[0],
            end=edges[-1],
            speech_seconds=speech_seconds,
            longest_pause=max(pauses, key=lambda pause: pause[1] - pause[0], default=(0.0, 0.0)),
            level=decibels(power),
            noise=decibels(float(np.percentile(audible, 5))),
            first=decibels(float(audible[:2].max())),
            last=decibels(float(audible[-2:].max())),
            peak=decibels(self._peak**2 / power),
            clipped_fraction=self._clipped / self._rate / speech_seconds,
            forwardness=self._direction.skewness,
            spectrum=self._spectra.amplitudes,
            cepstra=cepstra,
            faults=self._faults.finish(),
        )


class _Direction:
    """Each pulse of a voice starts at once and rings on, so its changes of level are skewed."""

    def __init__(self) -> None:
        self._moments = np.zeros(3)

    def push(self, samples: Float32s) -> None:
        bright = np.diff(samples)
        frames = bright[: len(bright) // 24 * 24].reshape(-1, 24)
        sizes = np.sqrt(np.vecdot(frames, frames), dtype=np.float64)
        weights = sizes[1:] + sizes[:-1] + 1e-9
        changes = np.diff(sizes) / weights
        self._moments += [weights.sum(), weights @ changes**2, weights @ changes**3]

    @property
    def skewness(self) -> float:
        weight, second, third = self._moments.tolist()
        return float(third / weight / (second / weight) ** 1.5) if second else 0.0


def measure_lines(paths: Sequence[Path], scorer: Scorer | None = None) -> list[Line]:
    """On every core. A file that cannot be read gives a line with an `error`."""

    def attempt(path: Path) -> Line:
        try:
            return measure_line(path, scorer)
        except AudioError as error:
            return Line(path, error=str(error).removeprefix(f"{path}: "))

    if scorer:
        scorer.warm_up()  # Or else each process would load the kernels for itself.
    return [future.result() for future in in_order(attempt, paths)]


def measure_line(path: Path, scorer: Scorer | None = None) -> Line:
    """Its channels are mixed. Raises `AudioError`."""
    with open_audio(path, max_seconds=MAX_HOURS * 3600) as audio:
        blocks = (block.mean(axis=1) for block in audio.blocks)
        return measure_blocks(path, blocks, audio.sample_rate, scorer)


def measure_blocks(
    path: Path, blocks: Iterable[Float32s], sample_rate: int, scorer: Scorer | None
) -> Line:
    analyser, measured = _SoundAnalyser(sample_rate), list[Measurement]()
    with ExitStack() as stack:
        session = scorer and stack.enter_context(
            scorer.session(
                sample_rate,
                encoding="pcm_f32le",
                talkers=1,
                end_silence_ms=_END_SILENCE_MS,
                on_measured=lambda _, measurement: measured.append(measurement),
            )
        )
        for block in blocks:
            analyser.push(block)
            if session:
                session.feed(block)
        if session:
            session.finish()
    measured = [
        each for each in measured if each.voiced_seconds and np.isfinite(each.features).all()
    ]
    if not (scorer and measured):
        return Line(path, analyser.finish())
    weights = [each.voiced_seconds for each in measured]
    predicted = scorer.model.predict(np.stack([each.features for each in measured]))
    outputs = {LIKABILITY: LIKABILITY} | {name: trait_output(name) for name in scorer.card.traits}
    scores = {n: float(np.average(predicted[o][:, 0], weights=weights)) for n, o in outputs.items()}
    pitch_hz = float(np.average([each.cues.pitch_hz for each in measured], weights=weights))
    return Line(path, analyser.finish(), pitch_hz, scores)


def find_lines(folder: Path) -> dict[str, Path]:
    """A folder's recordings by name, without the suffix, in order: 2 comes before 10."""
    if not folder.is_dir():
        raise AudioError(f"{folder}: {'is not a folder' if folder.exists() else 'no such folder'}")
    try:
        paths = list(map(Path, find_audio([folder], on_warning=lambda _: None)))
    except AudioError:
        return {}
    lines: dict[str, Path] = {}
    for path in paths:
        name = name_key(path.relative_to(folder).with_suffix("").as_posix())
        if lines.setdefault(name, path) != path:
            raise AudioError(f"{path}: has the same name as {lines[name].name}: remove one")
    return {name: lines[name] for name in sorted(lines, key=_natural_order)}


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)
