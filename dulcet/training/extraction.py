"""Features for a table of voices, through the live engine, in parallel and cached by content."""

import hashlib
import importlib.metadata
import io
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from functools import cache, partial
from pathlib import Path

import msgspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from dulcet.atomic import replacing
from dulcet.engine.events import Score, Utterance
from dulcet.engine.feature_session import FeatureSession
from dulcet.engine.format_check import FormatCheck
from dulcet.errors import AudioError, DulcetError, TableError
from dulcet.features import native
from dulcet.features.band import Band
from dulcet.features.cues import Cues
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.models.familiarity import fault_classifier
from dulcet.stream.files import play_file, read_audio
from dulcet.stream.takes import measure_file, measure_take
from dulcet.training.arrays import Float64s, Indices, Mask
from dulcet.training.conditions import CLEAN, CONDITIONS, degrade
from dulcet.training.parallel import run_all
from dulcet.training.tables import FeatureTable, Recording, Voices

CUE_NAMES = tuple(field.name for field in fields(Cues))
_WIDTHS = 1, 2, len(CUE_NAMES), len(native.NAMES)
_PACKAGE = Path(__file__).parent.parent
# The code and the libraries that decide a cached value.
_DECISIVE_FILES = (
    *("features/**/*.py", "features/**/*.onnx", "features/**/*.npz"),
    *("audio/*.py", "engine/*.py", "talkers/*.*", "training/extraction.py"),
    *("training/conditions.py", "training/degradations.py", "training/pitch_shift.py"),
)
_DECISIVE_LIBRARIES = {
    *("av", "numba", "numpy", "onnxruntime", "opensmile"),
    *("pocketsphinx", "scipy", "soundfile", "soxr"),
}
# Channels that carry one voice speak at the same times for at least this share of their speech.
_SAME_VOICE_OVERLAP = 0.5


class UnscorableAudioWarning(UserWarning):
    """Some recordings hold no speech that the engine would score."""


@dataclass(frozen=True, eq=False)
class Utterances:
    """Every scorable utterance of some recordings, one a row, in the recordings' order.

    Attributes:
        names: The columns of `features`.
        recordings: Those that were read, whether or not they held speech.
        recording: Each utterance's place in `recordings`.
        cues: One column for each of `CUE_NAMES`.
        seconds: Speech time, by which a stream's scores are weighted.
        spans: The start and end in its recording.
        native: Every `native` feature, whatever the plan.
    """

    names: tuple[str, ...]
    recordings: tuple[Recording, ...]
    recording: Indices
    features: NDArray[np.float32]
    cues: Float64s
    seconds: Float64s
    spans: Float64s
    native: NDArray[np.float32]

    @property
    def row_voices(self) -> tuple[str, ...]:
        """Each utterance's voice."""
        return tuple(self.recordings[index].voice for index in self.recording)

    def unfamiliar(self, band: Band) -> Mask | None:
        """Those that a stream of their recording would skip; None if `band` cannot be checked."""
        if (classifier := fault_classifier(band)) is None:
            return None
        checks = [FormatCheck(classifier) for _ in self.recordings]
        rows = zip(self.recording, self.native, self.seconds, strict=True)
        return np.array([checks[i].fault(own, seconds) is not None for i, own, seconds in rows])

    def table(self, voices: Voices) -> FeatureTable:
        """The features as if they had been read from a table."""
        return FeatureTable(self.names, self.features.astype(np.float64), self.row_voices, voices)


def cache_folder() -> Path:
    """Where extracted features are kept. It is always safe to delete."""
    return platformdirs.user_cache_path("dulcet") / "features"


def extract(
    voices: Voices,
    plan: FeaturePlan,
    conditions: Sequence[str] = (CLEAN,),
    only: Collection[str] | None = None,
    own_plans: Mapping[str, FeaturePlan] | None = None,
) -> dict[str, Utterances]:
    """The utterances of the voices' recordings under each of `conditions.CONDITIONS` named.

    Args:
        only: The voices wanted; by default all.
        own_plans: By voice, a plan with the same features to use in place of `plan`.

    Raises:
        AudioError: A file cannot be read, or its channels hold different speakers.
        TableError: No recording holds speech that can be scored, or one lacks a needed script.

    Warns:
        UnscorableAudioWarning: With the count of recordings that hold none.
    """
    wanted = set(voices.ids if only is None else only)
    recordings = tuple(each for each in voices.recordings if each.voice in wanted)
    if Extractor(plan).needs_script:
        _check_scripts(voices, recordings)
    rows = _extract_all("Extracting features", recordings, plan, own_plans or {}, conditions)
    report_unscorable(voices, recordings, [len(each[0]) > 0 for each in rows])
    return {
        condition: _gather(plan, recordings, [each[index] for each in rows])
        for index, condition in enumerate(conditions)
    }


def extract_copies(
    recordings: Sequence[Recording],
    plan: FeaturePlan,
    condition: str,
    own_plans: Mapping[str, FeaturePlan] | None = None,
) -> Utterances:
    """The utterances of degraded copies, which may hold none. It raises as `extract` does."""
    description = f"Copies {CONDITIONS[condition].description}"
    rows = _extract_all(description, recordings, plan, own_plans or {}, [condition])
    return _gather(plan, tuple(recordings), [each[0] for each in rows])


def report_unscorable(
    voices: Voices, recordings: Sequence[Recording], scored: Sequence[bool]
) -> None:
    """Warn with the count of recordings that gave no utterance, or refuse if none gave one."""
    silent = [each for each, found in zip(recordings, scored, strict=True) if not found]
    if len(silent) == len(recordings):
        raise TableError(f"{voices.path}: none of its {len(silent)} recordings has scorable speech")
    if silent:
        lost = {each.voice for each in silent}.difference(
            each.voice for each, found in zip(recordings, scored, strict=True) if found
        )
        warnings.warn(
            f"{voices.path}: {len(silent)} of {len(recordings)} recordings have no scorable speech "
            f"(the first is {silent[0].file.name!r}, row {silent[0].row}), "
            f"which leaves out {len(lost)} voices; `dulcet score` gives the reasons",
            UnscorableAudioWarning,
            stacklevel=3,
        )


def voice_channel(utterances: Sequence[Utterance | Score], file: Path) -> int:
    """The channel that stands for a recording: the one with the most scorable speech.

    Raises:
        AudioError: Another channel speaks at other times, as in a recorded call.
    """
    speech: dict[int, float] = defaultdict(float)
    moments: dict[int, set[int]] = defaultdict(set)
    for each in utterances:
        speech[each.channel] += each.speech_seconds
        moments[each.channel].update(range(round(10 * each.start), round(10 * each.end)))
    best = max(sorted(speech), key=speech.__getitem__, default=0)
    for channel, spoken in moments.items():
        if len(spoken & moments[best]) < _SAME_VOICE_OVERLAP * len(spoken):
            raise AudioError(
                f"{file}: channels {best} and {channel} speak at different times, so they seem "
                "to hold two people: save the judged voice's channel as a file of its own"
            )
    return best


def _check_scripts(voices: Voices, recordings: Sequence[Recording]) -> None:
    """Refuse a missing or unusable script before any work, and name the words that are guessed."""
    from dulcet.features.aligned.script import read_script

    guessed: dict[str, None] = {}
    for each in recordings:
        place = f"{voices.path}, row {each.row}"
        if not each.text:
            raise TableError(f"{place}: the aligned features need its script in the column 'text'")
        try:
            guessed |= dict.fromkeys(word.text for word in read_script(each.text) if word.guessed)
        except DulcetError as error:
            raise TableError(f"{place}: {error}") from error
    if guessed:
        warnings.warn(
            f"{voices.path}: {len(guessed)} words are not in the dictionary, so their sounds are "
            f"guessed from their spelling: {', '.join(map(repr, list(guessed)[:10]))}",
            stacklevel=3,
        )


def _extract_all(
    description: str,
    recordings: Sequence[Recording],
    plan: FeaturePlan,
    own_plans: Mapping[str, FeaturePlan],
    conditions: Sequence[str],
) -> list[list[Float64s]]:
    plans = [own_plans.get(each.voice, plan) for each in recordings]
    ready = {
        each: (Extractor(each), _engine_key() + msgspec.json.encode(each)) for each in {*plans}
    }
    jobs = [
        partial(_cached_rows, *ready[own], conditions, recording)
        for own, recording in zip(plans, recordings, strict=True)
    ]
    return run_all(description, jobs, may_fork=True)


@cache
def _engine_key() -> bytes:
    digest = hashlib.sha256()
    for file in sorted(file for pattern in _DECISIVE_FILES for file in _PACKAGE.glob(pattern)):
        digest.update(file.read_bytes())
    for library in sorted(_DECISIVE_LIBRARIES):
        for found in importlib.metadata.distributions(name=library):
            digest.update(f"{library} {found.version}".encode())
    return digest.digest()


def _cached_rows(
    extractor: Extractor, plan_key: bytes, conditions: Sequence[str], recording: Recording
) -> list[Float64s]:
    """For each condition, a row per utterance: seconds, span, cues, native and plan features."""
    with recording.file.open("rb") as opened:
        content = hashlib.file_digest(opened, "sha256").digest()
    script = recording.text if extractor.needs_script else ""
    read = cache(partial(read_audio, recording.file))
    found = []
    for condition in conditions:
        key = hashlib.sha256(plan_key + content + f"{condition} {script}".encode()).hexdigest()
        entry = cache_folder() / key[:2] / f"{key}.npy"
        try:
            rows = np.load(entry, allow_pickle=False)
        except (OSError, ValueError, EOFError):  # absent or damaged
            if condition == CLEAN:
                events = _stream(extractor, recording.file, script)
            else:
                sound = degrade(*read(), condition, seed=int.from_bytes(content[:8]))
                events = _feed(extractor, *sound, script)
            rows = _rows(extractor, events, recording.file)
            _store(entry, rows)
        found.append(rows)
    return found


def _stream(extractor: Extractor, file: Path, script: str) -> Iterable[object]:
    """A file's events, in memory that does not grow with its silence."""
    if script:
        return [measure_file(extractor, file, script)]
    return play_file(
        file, lambda audio: FeatureSession(extractor, audio.sample_rate, channels=audio.channels)
    )


def _feed(
    extractor: Extractor, samples: NDArray[np.float32], rate: int, script: str
) -> Iterable[object]:
    if script:
        return [measure_take(extractor, samples[:, samples.std(axis=0).argmax()], rate, script)]
    with FeatureSession(extractor, rate, channels=samples.shape[1]) as session:
        return session.feed(samples) + session.finish()


def _rows(extractor: Extractor, events: Iterable[object], file: Path) -> Float64s:
    utterances = [event for event in events if isinstance(event, Utterance)]
    channel = voice_channel(utterances, file)
    rows = [
        np.r_[u.speech_seconds, u.start, u.end, astuple(u.cues), u.native, u.features]
        for u in utterances
        if u.channel == channel
    ]
    return np.reshape(rows, (len(rows), sum(_WIDTHS) + len(extractor.picks)))


def _store(entry: Path, rows: Float64s) -> None:
    """The cache only saves time, so one that is full or read-only stops nothing."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        content = io.BytesIO()  # numpy's own writing to a file does not say why it failed
        np.save(content, rows)
        with replacing(entry) as draft:
            draft.write_bytes(content.getvalue())
    except OSError as error:
        # Python shows a warning of the same words once.
        warnings.warn(
            f"{cache_folder()}: {error.strerror}: features are not being cached, "
            "so the next run will extract them again",
            stacklevel=1,
        )


def _gather(
    plan: FeaturePlan, recordings: tuple[Recording, ...], rows: list[Float64s]
) -> Utterances:
    recording = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    parts = np.split(np.concatenate(rows), np.cumsum(_WIDTHS), axis=1)
    seconds, spans, cues = (part.copy() for part in parts[:3])
    own, features = (part.astype(np.float32) for part in parts[3:])
    return Utterances(plan.names, recordings, recording, features, cues, seconds[:, 0], spans, own)
