"""Calibrating in the browser: each pair is the one that should teach the most."""

import random
from dataclasses import replace
from pathlib import Path

from dulcet.listening.calibration import Calibration
from dulcet.listening.design import Design, Listener, ListeningError, Trial
from dulcet.listening.readings import take_readings
from dulcet.models.model import Model
from dulcet.training.tables import Recording, Voices

# Short clips keep forty pairs to about three minutes of listening.
CLIP_SECONDS = 2.5
MAX_RECORDINGS = 200


def candidates(voices: Voices) -> Voices:
    """At most `MAX_RECORDINGS` recordings, from as many speakers as there are."""
    recordings = random.Random(0).sample(voices.recordings, len(voices.recordings))
    taken: dict[str, int] = {}

    def rank_within_speaker(recording: Recording) -> int:
        speaker = voices.speakers[recording.voice]
        taken[speaker] = taken.get(speaker, 0) + 1
        return taken[speaker]

    return replace(
        voices, recordings=tuple(sorted(recordings, key=rank_within_speaker)[:MAX_RECORDINGS])
    )


class AdaptiveSchedule:
    """Chooses one listener's pairs, and fits their profile to the clips just as they heard them."""

    def __init__(self, model: Model, design: Design, folder: Path) -> None:
        clips = [(str(index), folder / clip.file) for index, clip in enumerate(design.clips)]
        recordings = tuple(Recording(*clip, row) for row, clip in enumerate(clips, 1))
        voices = Voices(folder, {voice: voice for voice, _ in clips}, {}, recordings)
        readings = take_readings(model, voices)
        self._card, self._voices = model.card, {int(k): each.mean for k, each in readings.items()}
        if len(self._voices) < 2:
            raise ListeningError(f"{folder}: pairs need at least 2 clips that can be scored")
        self.length = min(design.trials, len(readings) * (len(readings) - 1) // 2)

    def calibration(self, listener: Listener) -> Calibration:
        """A fit to all of the listener's answers so far."""
        calibration = Calibration(self._card, listener.name)
        calibration.add_all(
            (self._voices[trial.ranked[0]], self._voices[trial.ranked[1]])
            for trial in self._scorable(listener)
        )
        return calibration

    def next_trial(self, listener: Listener) -> Trial:
        clips = list(self._voices)
        asked = [[clips.index(clip) for clip in trial.clips] for trial in self._scorable(listener)]
        pair = self.calibration(listener).next_pair(list(self._voices.values()), asked)
        return Trial(len(listener.trials) + 1, tuple(clips[index] for index in pair))

    def note(self, trial: Trial) -> None:
        """There is no panel to balance."""

    def _scorable(self, listener: Listener) -> list[Trial]:
        # Answers may have been given under another model, which could score other clips.
        return [trial for trial in listener.answered if self._voices.keys() >= set(trial.clips)]
