"""The session: audio in, events out, with no I/O. Every source of audio drives one."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dulcet.engine.activity import ActivityReporter, OnActivity
from dulcet.engine.correction import CallNotes
from dulcet.engine.events import Conversation, Event, Ready, Summary
from dulcet.engine.feature_session import SessionBase
from dulcet.engine.scoreboard import Scoreboard
from dulcet.engine.talker_track import TalkerTrack
from dulcet.engine.timed_track import TimedTrack, TrackEvent
from dulcet.engine.track import OnMeasured
from dulcet.errors import AudioError
from dulcet.features.extractor import Extractor
from dulcet.features.kernels import Float32s
from dulcet.models.model import Model
from dulcet.models.profile import Panel, Profile
from dulcet.talkers import MAX_TALKERS
from dulcet.talkers.attribution import Expected
from dulcet.talkers.voiceprints import Voiceprint


class Session(SessionBase[Event]):
    """One stream being scored, for one thread at a time. `Scorer.session` makes it."""

    def __init__(
        self,
        model: Model,
        extractor: Extractor,
        panel: Panel,
        sample_rate: int,
        *,
        encoding: str,
        channels: int,
        channel: int | None,
        end_silence_ms: int,
        script: str | None = None,
        on_measured: OnMeasured | None = None,
        talkers: int | None = None,
        expected: Mapping[int, Expected] | None = None,
        correctable: bool = False,
        on_activity: OnActivity | None = None,
    ) -> None:
        if talkers is not None and talkers not in range(1, MAX_TALKERS + 1):
            raise AudioError(
                f"a channel may have 1 to {MAX_TALKERS} talkers, not {talkers}", code="bad_format"
            )
        self._notes, known = CallNotes() if correctable else None, expected or {}
        super().__init__(
            extractor,
            sample_rate,
            encoding=encoding,
            channels=channels,
            channel=channel,
            end_silence_ms=end_silence_ms,
            script=script,
            on_measured=on_measured,
            expected=lambda index: replace(known.get(index, Expected()), count=talkers),
            conversation=self._notes,
            classifier=model.fault_classifier,
        )
        self._model, self._channel = model, channel
        scored = [track.channel for track in self._tracks or self._takes]
        self._board = Scoreboard(model, panel, scored)
        self._talkers = {t.channel: t.talkers for t in self._tracks if isinstance(t, TalkerTrack)}
        if channel is not None:
            self._conversation.add_party((channel, 0))
        if on_activity and (timed := [t for t in self._channels if isinstance(t, TimedTrack)]):
            self._activity = ActivityReporter(timed, scored, self._conversation, on_activity)

    def begin(self) -> list[Event]:
        """The `Ready` event, which states the model and the format as understood."""
        ready = Ready(
            model=self._model.card.name,
            sample_rate=self.sample_rate,
            encoding=self.encoding,
            channels=self.channels,
        )
        return [ready]

    def set_listeners(self, profiles: Iterable[Profile]) -> None:
        """Score for these profiles from now on, in place of any earlier ones."""
        self._board.panel = Panel(self._model.card, profiles)

    def finish(self) -> list[Event]:
        """Flush and close. The last events are one `Summary` for each talker, by channel.

        A channel's main talker, who has most scored speech, comes last. A channel with no score
        has one empty summary, unless it only repeated another channel.
        """
        return super().finish() + self._closing_events()

    def corrected(self) -> list[Event] | None:
        """After a `correctable` session has finished: its events again, attributed with hindsight.

        They are the scores, what was skipped, the conversation and the summaries. It is None if
        the events stand as they were reported, as they do when each channel has one voice.
        """
        notes, doubted = self._notes, self.voices_to_hear_again()
        if not (self._closed and notes and notes.is_complete and doubted):
            return None
        final = {channel: self._talkers[channel].with_hindsight() for channel in doubted}
        self._board = Scoreboard(self._model, self._board.panel, self._board.scores)
        events = [self._board.report(event, time.perf_counter()) for event in notes.events(final)]
        self._talkers |= final
        self._conversation = notes.conversation(final)
        if self._channel is not None:
            self._conversation.add_party((self._channel, 0))
        return events + self._closing_events()

    def voices_to_hear_again(self) -> dict[int, Sequence[Voiceprint]]:
        """The voices of each channel that would be attributed better with those known."""
        doubted = (each for each in self._talkers.items() if each[1].needs_second_hearing())
        return {channel: talkers.final_voices() for channel, talkers in doubted}

    def conversation(self) -> Conversation | None:
        """How the parties have taken turns so far, if there are two or more."""
        return self._conversation.result()

    @property
    def bufferable_seconds(self) -> float:
        """How much audio may be gathered before the next `feed` without delaying a score."""
        return min(track.bufferable_seconds for track in self._tracks)

    @property
    def seconds_to_possible_score(self) -> float:
        """The least further audio with which an utterance could be scored."""
        return min(track.seconds_to_possible_score for track in self._tracks)

    @property
    def unmeasured_seconds(self) -> float:
        """How much of an open utterance is waiting. A `feed` of nothing measures it."""
        return max(track.unmeasured_seconds for track in self._tracks)

    @property
    def owed_seconds(self) -> float:
        """The work that has been put off, as seconds of audio that cost as much."""
        return sum(track.owed_seconds for track in self._tracks) / len(self._tracks)

    def voiceprints(self) -> dict[tuple[int, int], Voiceprint]:
        """By channel and talker, for `recurring_voice`. Never store, log or send them."""
        return {
            (channel, talker): talkers.voiceprint(talker)
            for channel, talkers in self._talkers.items()
            for talker in self._board.scores[channel]
        }

    def _closing_events(self) -> list[Event]:
        conversation, copies = self.conversation(), {t.channel for t in self._tracks if t.is_copy}
        events: list[Event] = [conversation] if conversation else []
        for channel in self._board.scores:
            empty = Summary(channel=channel, utterances=0, speech_seconds=0.0)
            events += self._board.summaries(channel) or ([] if channel in copies else [empty])
        return events

    def _expect(self, channel: int, features: Float32s) -> None:
        self._board.predict_ahead(channel, features)

    def _report(self, event: TrackEvent, arrived: float) -> Event:
        if self._notes:
            self._notes.note_event(event)
        return self._board.report(event, arrived)
