"""Imports each speaker's calls in order of date, so that each has the baseline it would have had.

A call is written in one transaction under an id made from its content, so an import that is
repeated, resumed or run twice at once leaves it there exactly once.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from datetime import date
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Protocol, TypeVar

from dulcet.engine.activity import Activity
from dulcet.errors import AudioError
from dulcet.monitor.calls import IMPORT_PROTOCOL, Call, now_ms
from dulcet.monitor.history.baseline import earlier_readings
from dulcet.monitor.history.batch import Batch
from dulcet.monitor.history.database import DAY_MS
from dulcet.monitor.history.errors import OutageError
from dulcet.monitor.history.importing.identity import Identity, StoredCalls, identify
from dulcet.monitor.history.importing.plan import Outcome, Planner, Step
from dulcet.monitor.history.importing.recording import Recording, name_as_text
from dulcet.monitor.history.importing.scoring import ScoredCall, fingerprint_call, score_call
from dulcet.monitor.history.naming import ChannelAndTalker
from dulcet.monitor.history.people import erasure_times
from dulcet.monitor.history.record import CallRecord, model_row
from dulcet.monitor.history.store import Store
from dulcet.monitor.rules import ScoredSpeech
from dulcet.monitor.scale import Scale
from dulcet.names import name_key, same_name
from dulcet.parallel import in_order
from dulcet.server.observer import StreamInfo
from dulcet.stream.prompts import Prompt, find_prompts
from dulcet.stream.scorer import Scorer
from dulcet.stream.voiceprints import recurring_voice
from dulcet.talkers.voiceprints import Voiceprint

GROUP_CALLS = 100
"""A speaker's recurring voice is sought among at most this many of their calls at a time."""
PROMPT_CALLS = 200
"""Recorded prompts are sought among at most this many calls at a time, whoever's they are."""

_OUTAGE_SECONDS = 60

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Progress(Protocol):
    def stage(self, name: str, total: int) -> None:
        """Some work on `total` recordings begins."""

    def advance(self, recording: Recording) -> None:
        """The current stage is done with one recording."""

    def outcome(self, outcome: Outcome, message: str = "") -> None:
        """What became of one recording."""

    def undated(self) -> None:
        """The call that was just stored has no date."""

    def warn(self, message: str) -> None: ...


class Importer:
    """One run of an import. Raises as `Store` does, after waiting a minute for an outage to end.

    Args:
        rescores: Score again the stored calls that another model scored.
        restores_erased: Import calls from before their speaker was erased.
        talkers: How many people each channel has, if that is known.
    """

    def __init__(
        self,
        store: Store,
        scorer: Scorer,
        progress: Progress,
        *,
        rescores: bool = False,
        restores_erased: bool = False,
        talkers: int | None = None,
    ) -> None:
        self._store, self._scorer, self._progress = store, scorer, progress
        self._rescores, self._restores_erased = rescores, restores_erased
        self._talkers = talkers
        self._prompts: dict[Recording, list[Prompt]] = {}
        self._scale = Scale.of(scorer.card)
        self._received_ms = now_ms()
        self._cancelled = threading.Event()

    def run(self, recordings: Sequence[Recording]) -> None:
        groups = list(_groups(self._plan(recordings)))
        new = [step.recording for group in groups for step in group if not step.stored]
        due = (group for group in groups if not all(step.stored for step in group))
        self._find_prompts([step.recording for group in due for step in group])
        self._progress.stage("Scoring", len(new))
        if len(new) > 1:
            self._scorer.warm_up()  # Or else each process would load the kernels for itself.
        results = in_order(self._score, new)
        try:
            for group in groups:
                self._import_group(group, results)
        finally:
            self._cancelled.set()
            results.close()

    def _plan(self, recordings: Sequence[Recording]) -> list[Step]:
        """Do all that needs no scoring. Returns the steps of the calls that are new or stored."""
        days = retrying(self._store.retention_days)
        stored, erased = retrying(lambda: self._known(recordings))

        def objection(recording: Recording) -> tuple[Outcome, str] | None:
            return _too_old(recording, days) or _erased(recording, erased.get(recording.speaker))

        # What is not to be imported need not be read, unless it may correct a stored call.
        wanted = []
        for recording in recordings:
            if (reason := objection(recording)) and not stored.has_file_name(recording):
                self._progress.outcome(*reason)
            else:
                wanted.append(recording)
        found = self._identify(wanted)
        planner = Planner(stored, found, self._scale.id if self._rescores else None)
        steps = []
        for step in (planner.step(*each) for each in found):
            its, holders = step.recording, stored.with_same_audio(step.identity)
            is_renamed = (step.changes or step.is_stored_already) and not any(
                same_name(call.speaker, its.speaker) for call in holders
            )
            if is_renamed and (reason := _erased(its, erased.get(its.speaker))):
                self._progress.outcome(*reason)
            elif step.outcome is not None:
                self._correct(step)
                self._progress.outcome(step.outcome, step.message)
                if "started_ms" in step.changes and _too_old(step.recording, days):
                    self._progress.warn(f"{step.recording.file}: is now past the retention period")
                steps += [step] if step.stored else []
            elif not step.is_stored_already and (reason := objection(step.recording)):
                self._progress.outcome(*reason)
            else:
                steps.append(step)
        return steps

    def _known(self, recordings: Sequence[Recording]) -> tuple[StoredCalls, dict[str, int]]:
        speakers = [] if self._restores_erased else [each.speaker for each in recordings]
        with self._store.transaction() as connection:
            return StoredCalls(connection, recordings), erasure_times(connection, speakers, 0)

    def _identify(self, recordings: list[Recording]) -> list[tuple[Recording, Identity]]:
        self._progress.stage("Checking", len(recordings))
        found = []
        for recording, future in zip(recordings, in_order(identify, recordings), strict=True):
            if identity := self._result(future):
                found.append((recording, identity))
            self._progress.advance(recording)
        return found

    def _find_prompts(self, recordings: list[Recording]) -> None:
        """Calls that are near in time share their greetings."""
        self._progress.stage("Looking for recorded prompts", len(recordings))
        for some in _even_parts(sorted(recordings, key=lambda each: each.started_ms), PROMPT_CALLS):
            fingerprints = []
            for recording, future in zip(some, in_order(fingerprint_call, some), strict=True):
                # A file that cannot be read is reported when it is scored.
                is_unread = isinstance(future.exception(), AudioError)
                fingerprints.append([] if is_unread else future.result())
                self._progress.advance(recording)
            self._prompts.update(zip(some, find_prompts(fingerprints), strict=True))

    def _correct(self, step: Step) -> None:
        if (stored := step.stored) and not all(Path(each.path).exists() for each in stored.files):
            paths = {each.content: each.path for each in step.identity.files}
            retrying(partial(self._store.move_recordings, stored.stream, paths))
        if step.replaced:
            retrying(lambda: self._store.remove(step.replaced))
        if (stored := step.stored) and step.changes:
            retrying(lambda: self._store.correct(stored.stream, step.changes))

    def _import_group(self, group: list[Step], results: Iterator[Future[ScoredCall]]) -> None:
        """Calls with one voice are written as they come. From the first with more, all wait."""
        scored: dict[Step, ScoredCall] = {}
        waiting: list[Step] = []
        for step in (each for each in group if not each.stored):
            call = self._result(next(results))
            self._progress.advance(step.recording)
            if call is None:
                continue
            scored[step] = call
            for warning in call.warnings:
                self._progress.warn(warning)
            is_plain = call.talkers == 0 or (call.talkers == 1 and self._main_talker(step, call))
            if waiting or not is_plain:
                waiting.append(step)
            else:
                self._write(step, call, None)
        earlier = [step for step in group if step.stored]
        unclear = [step for step in earlier if step.stored and step.stored.named_by is None]
        if not (waiting or (unclear and scored)):
            return
        # Voiceprints are never stored, so those of calls already imported are made again.
        again = in_order(self._score, [step.recording for step in earlier])
        for step, future in zip(earlier, again, strict=True):
            if not isinstance(future.exception(), AudioError):
                scored[step] = future.result()
        voiceprints = [self._voices(scored[step]) if step in scored else {} for step in group]
        for step, named in zip(group, recurring_voice(voiceprints), strict=True):
            is_settled = step.stored and step.stored.stream == step.identity.stream and named
            if step in waiting or (is_settled and step in unclear):
                self._write(step, scored[step], named)

    def _voices(self, scored: ScoredCall) -> dict[ChannelAndTalker, Voiceprint]:
        """Those that may bear a name. With fewer than are known to be there, some are blends."""
        found = Counter(channel for channel, _ in scored.voiceprints)
        return {
            key: voice
            for key, voice in scored.voiceprints.items()
            if found[key[0]] >= (self._talkers or 1)
        }

    def _write(self, step: Step, scored: ScoredCall, voice: ChannelAndTalker | None) -> None:
        recording, stream = step.recording, step.identity.stream
        call = self._call(step)
        # The whole call is known, so its name is settled before the first alert.
        named = voice or self._main_talker(step, scored)
        call.name_voices([named] if named else [])
        # Of two legs, the speaker's is the one to play.
        file = recording.files[named[0] if named and recording.second_leg else 0]
        record = CallRecord(
            call, file=name_as_text(file.name), named_by="voice" if voice else "track"
        )
        rows = record.new_rows(self._received_ms)
        if recording.dated_by != "unknown":
            call.resume(retrying(lambda: self._earlier(recording)))
        for heard in scored.in_order():
            if isinstance(heard, Activity):
                alerts = call.hear_activity(heard)
            else:
                alerts = call.hear(heard)
                record.add_event(heard, rows)
            for alert in alerts:
                record.add_alert(alert, rows)
        rows.channels = [row | {"dated_by": recording.dated_by} for row in record.channel_rows()]
        rows.recordings = [
            asdict(file)
            | {"stream": stream, "channel": leg, "time_ms": rows.channels[0]["time_ms"]}
            for leg, file in enumerate(step.identity.files)
        ]
        batch = Batch(model_row(self._scale), {stream: rows})
        replacing = [stream] if step.stored else step.replaced
        if retrying(lambda: self._store.write(batch, replacing=replacing)):
            message = f"{recording.file}: not imported: its speaker was erased meanwhile"
            self._progress.outcome("erased", message)
        elif not step.stored:
            outcome: Outcome = "imported" if named else "unclear" if scored.talkers else "unscored"
            self._progress.outcome("corrected" if step.is_stored_already else outcome)
            if recording.dated_by == "unknown":
                self._progress.undated()

    def _call(self, step: Step) -> Call:
        its = step.recording
        labels = step.identity.stream, its.speaker, its.call, IMPORT_PROTOCOL, its.team
        stream = StreamInfo(*labels, talkers=self._talkers)
        return Call(stream, self._scale, its.started_ms)

    def _main_talker(self, step: Step, scored: ScoredCall) -> ChannelAndTalker | None:
        """Who bears the name by the live rule, at the end of the call."""
        rehearsal = self._call(step)
        for event in scored.events:
            rehearsal.hear(event)
        return rehearsal.named

    def _earlier(self, recording: Recording) -> list[list[ScoredSpeech]]:
        with self._store.transaction() as connection:
            speaker, model = recording.speaker, self._scale.id
            return earlier_readings(connection, speaker, model, recording.started_ms)

    def _score(self, recording: Recording) -> ScoredCall:
        prompts = self._prompts.get(recording, ())
        return score_call(
            self._scorer, recording, self._cancelled, talkers=self._talkers, prompts=prompts
        )

    def _result(self, future: Future[_Result]) -> _Result | None:
        try:
            return future.result()
        except AudioError as error:
            self._progress.outcome("failed", str(error))
            return None


def retrying(attempt: Callable[[], _Result]) -> _Result:
    """Try until the database answers: a server may be upgrading it, or `forget` rewriting it."""
    deadline = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return attempt()
        except OutageError:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def _too_old(recording: Recording, days: float) -> tuple[Outcome, str] | None:
    if recording.started_ms >= now_ms() - days * DAY_MS:
        return None
    day = date.fromtimestamp(recording.started_ms / 1000)
    reason = f"its date, {day}, is older than the retention period of {days:g} days"
    return "too_old", f"{recording.file}: not imported: {reason}"


def _erased(recording: Recording, erased_ms: int | None) -> tuple[Outcome, str] | None:
    """A file's time does not show that a call came after the erasure: a copy may have set it."""
    is_stated = recording.dated_by in ("manifest", "recording")
    if erased_ms is None or (is_stated and recording.started_ms > erased_ms):
        return None
    reason = f"{recording.speaker!r} was erased on {date.fromtimestamp(erased_ms / 1000)}"
    return "erased", f"{recording.file}: not imported: {reason}"


def _groups(steps: list[Step]) -> Iterator[list[Step]]:
    """Each speaker's calls in order of date, in groups of even size."""

    def person(step: Step) -> str:
        return name_key(step.recording.speaker)

    steps.sort(key=lambda step: (person(step), step.recording.started_ms))
    for _, theirs in groupby(steps, person):
        yield from _even_parts(list(theirs), GROUP_CALLS)


def _even_parts(items: list[_Item], most: int) -> Iterator[list[_Item]]:
    count = math.ceil(len(items) / most)
    for index in range(count):
        yield items[index * len(items) // count : (index + 1) * len(items) // count]
