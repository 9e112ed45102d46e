"""The entry point for scoring: a loaded model that hands out sessions."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Unpack

from dulcet.engine.activity import OnActivity
from dulcet.engine.defaults import END_SILENCE_MS
from dulcet.engine.events import Event
from dulcet.engine.feature_session import NEEDS_SCRIPT
from dulcet.engine.session import Session
from dulcet.engine.track import OnMeasured
from dulcet.errors import ModelError
from dulcet.features.extractor import Extractor
from dulcet.models.model import Model, model_for
from dulcet.models.profile import Panel, Profile
from dulcet.stream.files import AudioSource, open_audio
from dulcet.stream.hearing import FileOptions, hear_file
from dulcet.talkers import attribution
from dulcet.talkers.attribution import Expected

SAMPLE_FILE = Path(__file__).parent / "sample.flac"

Listeners = Iterable[Profile | str | Path]


class Scorer:
    """A model, loaded once and safe to share between threads.

    Args:
        model: `distilled`, `native`, `standard`, `deep` or a model folder. By default it is the
            bundled model that `listeners` were made for, and otherwise `distilled`.
        listeners: Profiles, or their files, that every session scores for.
        with_scripts: Accept a model that needs the words, which each session must then be given.

    Raises:
        ModelError: The model is damaged, or needs features that this Dulcet does not compute.
        ProfileError: A profile is damaged, or belongs to another model.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        listeners: Listeners = (),
        with_scripts: bool = False,
    ) -> None:
        self.profiles = _load(listeners)
        model = model_for(self.profiles) if model is None else model
        self.model = Model(model)
        self.card = self.model.card
        try:
            self.extractor = Extractor(self.card.plan)
        except ModelError as error:
            raise ModelError(f"{model}: {error}") from error
        if self.extractor.needs_script and not with_scripts:
            raise ModelError(f"{model}: {NEEDS_SCRIPT}")
        self._panel = Panel(self.card, self.profiles)

    def session(
        self,
        sample_rate: int,
        *,
        encoding: str = "pcm_s16le",
        channels: int = 1,
        channel: int | None = None,
        listeners: Listeners | None = None,
        end_silence_ms: int = END_SILENCE_MS,
        talkers: int | None = None,
        correctable: bool = False,
        expected: Mapping[int, Expected] | None = None,
        script: str | None = None,
        on_measured: OnMeasured | None = None,
        on_activity: OnActivity | None = None,
    ) -> Session:
        """Open a stream.

        Args:
            encoding: What bytes given to `feed` hold. Arrays need none.
            channel: Score only this channel; by default each is scored on its own.
            listeners: Profiles for this session, in place of the scorer's.
            end_silence_ms: The silence that ends an utterance.
            talkers: How many people each channel has, if that is known.
            correctable: Keep what `Session.corrected` needs.
            expected: What else is known of the channels, such as from an earlier hearing.
            script: The words, for a model that needs them. It scores each channel whole.
            on_measured: Is given each span's event and measurement, before it is scored.
            on_activity: Is told about once a second how loud each channel is, speech or not.
        """
        return Session(
            self.model,
            self.extractor,
            self._panel if listeners is None else Panel(self.card, _load(listeners)),
            sample_rate,
            encoding=encoding,
            channels=channels,
            channel=channel,
            end_silence_ms=end_silence_ms,
            script=script,
            on_measured=on_measured,
            talkers=talkers,
            expected=expected,
            correctable=correctable,
            on_activity=on_activity,
        )

    def stream_file(self, path: AudioSource, **options: Unpack[FileOptions]) -> Iterator[Event]:
        """A file's events. Raises `AudioError`, naming the file.

        A file is heard twice if it has several voices on a channel, so its events wait until it
        has been read. Those of standard input or a pipe come as it is read.

        Args:
            path: A path, `-` for standard input, or an open binary file.
            options: See `FileOptions`.
        """
        return hear_file(self.session, path, **options)

    def score_file(self, path: AudioSource, **options: Unpack[FileOptions]) -> list[Event]:
        """All of a file's events, ending with its summaries. See `stream_file`."""
        return list(self.stream_file(path, **options))

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no live utterance waits for that."""
        with open_audio(SAMPLE_FILE) as audio:
            session = self.session(audio.sample_rate, channels=audio.channels)
            events = (event for block in audio.blocks for event in session.feed(block))
            next((event for event in events if event.type == "score"), None)
            session.close()
        attribution.warm_up()


def _load(listeners: Listeners) -> list[Profile]:
    return [each if isinstance(each, Profile) else Profile.read(each) for each in listeners]
