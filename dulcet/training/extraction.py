"""Features for a table of voices, through the live engine, in parallel and cached by content."""

import hashlib
import importlib.metadata
import warnings
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import platformdirs
from numpy.typing import NDArray

from dulcet.atomic import replacing
from dulcet.errors import AudioError, TableError
from dulcet.features.cues import Cues
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.stream.events import Score, Utterance
from dulcet.stream.files import read_audio
from dulcet.stream.session import FeatureSession
from dulcet.training.arrays import Float64s, Indices
from dulcet.training.conditions import CLEAN, degrade
from dulcet.training.parallel import run_all
from dulcet.training.tables import FeatureTable, Recording, Voices

CUE_NAMES = tuple(field.name for field in fields(Cues))
# Raise this whenever a cached entry's layout or a condition's sound changes.
_CACHE_VERSION = 1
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
    """

    names: tuple[str, ...]
    recordings: tuple[Recording, ...]
    recording: Indices
    features: NDArray[np.float32]
    cues: Float64s
    seconds: Float64s

    @property
    def row_voices(self) -> tuple[str, ...]:
        """Each utterance's voice."""
        return tuple(self.recordings[index].voice for index in self.recording)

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
) -> dict[str, Utterances]:
    """The utterances of the voices' recordings under each of `conditions.CONDITIONS` named.

    Args:
        only: The voices wanted; by default all.

    Raises:
        AudioError: A file cannot be read, or its channels hold different speakers.
        TableError: No recording holds speech that can be scored.

    Warns:
        UnscorableAudioWarning: With the count of recordings that hold none.
    """
    wanted = set(voices.ids if only is None else only)
    recordings = tuple(each for each in voices.recordings if each.voice in wanted)
    work = partial(_cached_rows, Extractor(plan), _plan_key(plan), conditions)
    rows = run_all("Extracting features", [partial(work, each.file) for each in recordings])
    report_unscorable(voices, recordings, [len(each[0]) > 0 for each in rows])
    return {
        condition: _gather(plan, recordings, [each[index] for each in rows])
        for index, condition in enumerate(conditions)
    }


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


def _plan_key(plan: FeaturePlan) -> bytes:
    return msgspec.json.encode([_CACHE_VERSION, importlib.metadata.version("dulcet"), plan])


def _cached_rows(
    extractor: Extractor, plan_key: bytes, conditions: Sequence[str], file: Path
) -> list[Float64s]:
    """For each condition, a row per utterance: speech seconds, cues, then features."""
    with file.open("rb") as opened:
        content = hashlib.file_digest(opened, "sha256").digest()
    sound, found = None, []
    for condition in conditions:
        key = hashlib.sha256(plan_key + content + condition.encode()).hexdigest()
        entry = cache_folder() / key[:2] / f"{key}.npy"
        try:
            rows = np.load(entry, allow_pickle=False)
        except (OSError, ValueError, EOFError):  # absent or damaged
            sound = sound or read_audio(file)
            samples, rate = degrade(*sound, condition, seed=int.from_bytes(content[:8]))
            rows = _measure(extractor, samples, rate, file)
            _store(entry, rows)
        found.append(rows)
    return found


def _measure(extractor: Extractor, samples: NDArray[np.float32], rate: int, file: Path) -> Float64s:
    try:
        with FeatureSession(extractor, rate, channels=samples.shape[1]) as session:
            events = session.feed(samples) + session.finish()
    except AudioError as error:
        raise AudioError(f"{file}: {error}", code=error.code) from error
    utterances = [event for event in events if isinstance(event, Utterance)]
    channel = voice_channel(utterances, file)
    rows = [
        np.concatenate([[each.speech_seconds], astuple(each.cues), each.features])
        for each in utterances
        if each.channel == channel
    ]
    return np.reshape(rows, (len(rows), 1 + len(CUE_NAMES) + len(extractor.picks)))


def _store(entry: Path, rows: Float64s) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with replacing(entry) as draft:
        np.save(draft, rows)


def _gather(
    plan: FeaturePlan, recordings: tuple[Recording, ...], rows: list[Float64s]
) -> Utterances:
    recording = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    seconds, cues, features = np.split(np.concatenate(rows), [1, 1 + len(CUE_NAMES)], axis=1)
    return Utterances(
        plan.names, recordings, recording, features.astype(np.float32), cues, seconds[:, 0]
    )
