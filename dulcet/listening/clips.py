"""Cutting recordings into clips of speech, all at one loudness."""

import io
import math
import wave
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import av
import av.filter
import numpy as np
import soxr

from dulcet.atomic import replacing
from dulcet.engine.events import Utterance
from dulcet.engine.feature_session import FeatureSession
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.features.sets import FeaturePlan
from dulcet.listening.design import Clip, DesignSettings
from dulcet.listening.recordings import distinct_ids
from dulcet.stream.decoding import encode
from dulcet.stream.files import open_audio, play_file
from dulcet.training.extraction import report_unscorable, voice_channel
from dulcet.training.parallel import run_all
from dulcet.training.tables import Voices

CLIPS_FOLDER = "clips"
# Speech peaks some 20 dB above its loudness, which this leaves room for.
LOUDNESS_LUFS = -26.0
SECONDS_PER_CLIP = 20
_LONGEST_PAUSE = 1.0
_FADE_SECONDS = 0.02
_HIGHEST_RATE = 48_000

Span = tuple[float, float]


def cut_clips(voices: Voices, settings: DesignSettings, folder: Path) -> tuple[Clip, ...]:
    """Write the clips of every recording below `folder`. It raises and warns as `extract`."""
    (folder / CLIPS_FOLDER).mkdir(exist_ok=True)
    extractor = Extractor(FeaturePlan.parse("native"))
    jobs = [
        partial(_cut, extractor, settings, recording.file, folder, number)
        for number, recording in enumerate(voices.recordings, 1)
    ]
    cuts = run_all("Cutting clips", jobs)
    report_unscorable(voices, voices.recordings, [bool(each) for each in cuts])
    found = [(each, *cut) for each, own in zip(voices.recordings, cuts, strict=True) for cut in own]
    ids = distinct_ids(recording.voice for recording, *_ in found)
    return tuple(
        Clip(
            voice=voice,
            speaker=voices.speakers[recording.voice],
            groups={name: group[recording.voice] for name, group in voices.groups.items()},
            file=file,
            seconds=round(seconds, 3),
            source=source_name(voices, recording.file),
            start=round(start, 3),
        )
        for voice, (recording, file, start, seconds) in zip(ids, found, strict=True)
    )


def source_name(voices: Voices, file: Path) -> str:
    """A recording's name, which stays the same when its folder is moved."""
    root = voices.path if voices.path.is_dir() else voices.path.parent
    name = (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
    return name.encode(errors="replace").decode()


def _cut(
    extractor: Extractor, settings: DesignSettings, file: Path, folder: Path, number: int
) -> list[tuple[str, float, float]]:
    """Write one recording's clips, and return each one's file, start and length."""
    events = play_file(
        file, lambda audio: FeatureSession(extractor, audio.sample_rate, channels=audio.channels)
    )
    utterances = [event for event in events if isinstance(event, Utterance)]
    channel = voice_channel(utterances, file)
    spans = [(each.start, each.end) for each in utterances if each.channel == channel]
    chosen = _spread(_passages(spans, settings.clip_seconds), settings.clips)
    cuts: list[tuple[str, float, float]] = []
    for (start, _), (samples, rate) in zip(chosen, _excerpts(file, channel, chosen), strict=True):
        name = f"{CLIPS_FOLDER}/{number:05}-{len(cuts) + 1}.wav"
        samples = _shortened(samples, rate, settings.clip_seconds)
        _write(folder / name, samples, rate)
        cuts.append((name, start, len(samples) / rate))
    return cuts


def _passages(utterances: Sequence[Span], longest: float) -> list[Span]:
    """Utterances, joined across short pauses while they fit in one clip."""
    passages: list[Span] = []
    for start, end in utterances:
        if (
            passages
            and start - passages[-1][1] <= _LONGEST_PAUSE
            and end - passages[-1][0] <= longest
        ):
            start = passages.pop()[0]
        passages.append((start, end))
    return passages


def _spread(passages: Sequence[Span], most: int) -> list[Span]:
    """The longest passage from each of a few stretches of the recording."""
    if not passages:
        return []
    seconds = passages[-1][1] - passages[0][0]
    count = min(most, len(passages), math.ceil(seconds / SECONDS_PER_CLIP))
    stretches = np.array_split(np.array(passages), count)
    return [tuple(stretch[np.diff(stretch).argmax()].tolist()) for stretch in stretches]


def _excerpts(file: Path, channel: int, spans: Sequence[Span]) -> Iterator[tuple[Float32s, int]]:
    parts: list[list[Float32s]] = [[] for _ in spans]
    with open_audio(file) as audio:
        rate, position = audio.sample_rate, 0
        for block in audio.blocks:
            for part, span in zip(parts, spans, strict=True):
                start, end = (max(round(time * rate) - position, 0) for time in span)
                part.append(block[start:end, channel].copy())
            position += len(block)
    for part in parts:
        samples = np.concatenate(part)
        if rate > _HIGHEST_RATE:
            samples = soxr.resample(samples, rate, _HIGHEST_RATE)
        yield samples, min(rate, _HIGHEST_RATE)


def _shortened(samples: Float32s, rate: int, longest: float) -> Float32s:
    """If it is too long, end it at the quietest moment of the last quarter that fits."""
    frame, limit = round(_FADE_SECONDS * rate), round(longest * rate)
    if len(samples) <= limit:
        return samples
    power = np.square(samples[: limit - limit % frame]).reshape(-1, frame).sum(axis=1)
    first = len(power) * 3 // 4
    return samples[: (first + int(power[first:].argmin()) + 1) * frame]


def _write(path: Path, samples: Float32s, rate: int) -> None:
    fade = np.linspace(0, 1, round(_FADE_SECONDS * rate))
    samples[: len(fade)] *= fade
    samples[-len(fade) :] *= fade[::-1]
    # Twice, because the meter ignores all that is below -70 LUFS at the level it is given.
    for _ in range(2):
        samples *= 10 ** ((LOUDNESS_LUFS - _loudness(samples, rate)) / 20)
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(encode(samples, "pcm_s16le"))
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())


def _loudness(samples: Float32s, rate: int) -> float:
    """Integrated loudness in LUFS (ITU-R BS.1770), from FFmpeg's meter."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=rate, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("ebur128", "metadata=1"), graph.add("abuffersink"))
    graph.configure()
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    # The meter reports once for each whole tenth of a second.
    reports = [graph.pull() for _ in range(len(samples) // math.ceil(rate / 10))]
    return float(reports[-1].metadata["lavfi.r128.I"])
