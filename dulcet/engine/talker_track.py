"""A track that tells its talkers apart, and splits an utterance where they change."""

from dataclasses import replace
from typing import Any

import numpy as np

from dulcet.engine import gates
from dulcet.engine.correction import CallNotes, unattributed
from dulcet.engine.events import Skipped, SkipReason, Utterance
from dulcet.engine.track import Track
from dulcet.features.extractor import Measurement
from dulcet.features.kernels import Float32s, Mask
from dulcet.features.vad import BLOCK_SECONDS
from dulcet.talkers.attribution import Expected, Judgement, Kind, Match, Run, Talkers, voices_in
from dulcet.talkers.heard import HeardUtterance
from dulcet.talkers.parts import Part, gather
from dulcet.talkers.spectra import STEP_BLOCKS, STEP_SECONDS
from dulcet.talkers.voiceprints import Voiceprint

_REASONS: dict[Kind, SkipReason] = {"overlap": "overlap", "music": "not_speech", "prompt": "prompt"}
# Music that passes the speech detector does so barely, which adds to the network's odds of it.
_SURE_SPEECH, _MUSIC_ODDS_PER_DOUBT = 0.88, 30.0


class TalkerTrack(Track):
    """Takes `Track`'s arguments, and what is `expected` of the channel."""

    def __init__(self, *arguments: Any, expected: Expected, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.talkers, self._prompts = Talkers(expected), expected.prompts
        self._heard: HeardUtterance | None = None
        self._judgement: Judgement | None = None
        self._last_end = 0.0
        self._notes = self._conversation if isinstance(self._conversation, CallNotes) else None

    def close(self) -> None:
        super().close()
        self._heard = self._judgement = None

    def _push(self, blocks: Float32s) -> None:
        super()._push(blocks)
        if self._heard is None:
            self._heard = HeardUtterance(self.timeline.band)
            self.talkers.catch_up()
        self._heard.push(blocks)
        self._judgement = None

    def _measure(self) -> Measurement:
        measurement = super()._measure()
        if self.talkers.can_judge_early:
            self._judged()
        return measurement

    def _judged(self) -> Judgement:
        if self._judgement is None:
            assert self._heard is not None
            rows = self._heard.rows()
            music_odds = _MUSIC_ODDS_PER_DOUBT * max(_SURE_SPEECH - self._confidence, 0.0)
            self._judgement = self.talkers.judge(rows, music_odds, self._prompt_steps(len(rows)))
        return self._judgement

    def _faint_talker(self, start: int, end: int) -> int | None:
        heard = HeardUtterance(self.timeline.band)
        heard.push(self.timeline.samples(start, end))
        voice = Voiceprint.of(heard.rows())
        match = self.talkers.match(voice)
        self._note_voice("voice", match, voice, [(start, end)])
        return match.talker

    def _attributed(self, whole: Skipped | Utterance) -> list[Skipped | Utterance]:
        self._hand_over(at_least=1)
        judged, silence = self._judged(), whole.start - self._last_end
        runs = self.talkers.attribute(judged, learn=whole.type == "utterance", silence=silence)
        rows, self._last_end = judged.rows, whole.end
        self._note_runs(whole, runs, rows)
        if isinstance(whole, Skipped):
            self._tell_measured(whole, self._measurement)
            is_prompt = self._prompt_steps(len(rows))
            if is_prompt is not None and is_prompt.mean() > 0.5 and whole.reason != "not_speech":
                return [replace(whole, reason="prompt", cues=None, hint=None)]
            if whole.reason == "too_quiet":
                return [replace(whole, talker=self.talkers.match(Voiceprint.of(rows)).talker)]
            return [whole]
        if len(runs) == 1 and runs[0].kind == "voice":
            return [self._credited(whole, self._measure(), runs[0].match, judged.voices)]
        events: list[Skipped | Utterance] = []
        for part in gather(runs):
            events.append(self._judge_part(part, rows))
            events += (self._skipped(*self._blocks(*hole), "overlap") for hole in part.holes)
        return events

    def _blocks(self, first_step: int, end_step: int) -> tuple[int, int]:
        """The timeline's blocks for steps of the utterance. An odd one goes with the last step."""
        span = self._segmenter.span
        start, end = span.start + STEP_BLOCKS * first_step, span.start + STEP_BLOCKS * end_step
        return start, span.end if span.end - end < STEP_BLOCKS else end

    def _judge_part(self, part: Part, rows: Float32s) -> Skipped | Utterance:
        start, end = self._blocks(part.start, part.end)
        if part.kind != "voice":
            return self._skipped(start, end, _REASONS[part.kind])
        cut_out = [block - start for hole in part.holes for block in range(*self._blocks(*hole))]
        blocks = np.delete(np.arange(start, end), cut_out)
        spoken = np.isin(blocks, self.timeline.speech_blocks(start, end))
        seconds = round(np.count_nonzero(spoken) * BLOCK_SECONDS, 3)
        if seconds < gates.MIN_SPEECH_SECONDS:
            return self._skipped(start, end, "too_short")
        measurement = self._measure_anew(
            self.timeline.samples(start, end)[blocks - start], self._damage(start, end)
        )
        if reason := self._gate.check(measurement, self._confidence, self._seconds(end)):
            skipped = self._skipped(start, end, reason, measurement.cues)
            self._tell_measured(skipped, measurement)
            return skipped
        times = self._seconds(start), self._seconds(end)
        utterance = Utterance.of(measurement, self.channel, 0, *times, float(seconds))
        voices = voices_in(rows[part.steps])
        return self._credited(utterance, measurement, part.match, voices)

    def _credited(
        self, utterance: Utterance, measurement: Measurement, match: Match, voices: Float32s
    ) -> Skipped | Utterance:
        if self._notes:
            self._notes.note_utterance(utterance, list(map(Voiceprint, voices.copy())))
        event: Skipped | Utterance = utterance
        if match.talker != 0:
            is_known = match.talker is not None
            event = (
                replace(utterance, talker=match.talker or 0)
                if is_known
                else unattributed(utterance)
            )
        self._tell_measured(event, measurement)
        return event

    def _prompt_steps(self, count: int) -> Mask | None:
        if not self._prompts:
            return None
        times = self._seconds(self._segmenter.span.start) + STEP_SECONDS * (np.arange(count) + 0.5)
        starts, ends = np.array(self._prompts).T[:, :, None]
        return np.asarray(((starts <= times) & (times < ends)).any(axis=0))

    def _note_runs(self, whole: Skipped | Utterance, runs: list[Run], rows: Float32s) -> None:
        """Tell the conversation who spoke when."""
        span = self._segmenter.span
        if not self._is_speech(whole):
            self._note_sound(span.start, span.end)
            return
        if any(run.kind != "music" for run in runs):
            self._follow_noise()
        for run in runs:
            start, end = self._blocks(run.start, run.end)
            if run.kind == "music":
                self._note_sound(start, end)
            else:
                voice = Voiceprint.of(rows[run.start : run.end]) if self._notes else None
                self._note_voice(run.kind, run.match, voice, list(self._speech_runs(start, end)))

    def _note_voice(
        self, kind: Kind, match: Match, voice: Voiceprint | None, blocks: list[tuple[int, int]]
    ) -> None:
        spans = [(self._seconds(start), self._seconds(end)) for start, end in blocks]
        if self._notes and voice:
            self._notes.note_speech(self.channel, kind, voice, spans)
        for talker in self.talkers.parties(kind, match):
            for span in spans:
                party = None if talker is None else (self.channel, talker)
                self._conversation.add_speech(party, *span)
