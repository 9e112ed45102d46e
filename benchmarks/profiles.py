"""Measure listener profiles: python benchmarks/profiles.py [cost] [simulated] [real] [rank]

The exit status is 1 if a target is missed.
"""

import os
import re
import sys
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import parselmouth
from harness import DATA
from threadpoolctl import threadpool_limits

# The simulated listeners are shared with the tests.
sys.path.insert(0, str(Path(__file__).parents[1]))

from dulcet.engine.events import to_json
from dulcet.engine.feature_session import FeatureSession
from dulcet.engine.running import RunningScore
from dulcet.listening.calibration import Calibration
from dulcet.listening.ranking import rank_voices
from dulcet.listening.readings import take_readings
from dulcet.models.profile import TASTE_CUES, Panel
from dulcet.stream.files import play_file
from dulcet.stream.scorer import SAMPLE_FILE, Scorer
from dulcet.training.tables import read_ratings, read_voices
from tests import listeners

MODEL = os.environ.get("DULCET_MODEL", "native")
LISTENERS = 20
VOICES = DATA / "libritts-p" / "voices.csv"


def cost() -> bool:
    """What a hundred profiles add to scoring an utterance and writing its event."""
    scorer = Scorer(MODEL)
    events = play_file(
        SAMPLE_FILE, lambda audio: FeatureSession(scorer.extractor, audio.sample_rate)
    )
    utterance = next(event for event in events if event.type == "utterance")
    profile = Calibration(scorer.card, "anyone").profile()
    weights = dict.fromkeys(profile.cue_weights, 0.123)
    hundred = [replace(profile, name=f"listener {n}", cue_weights=weights) for n in range(100)]

    def milliseconds(panel: Panel) -> float:
        tally, start = RunningScore(scorer.model, 0), time.process_time()
        for _ in range(1000):
            to_json(tally.score(utterance, panel, 0))
        return time.process_time() - start

    without, with_them = (
        min(milliseconds(Panel(scorer.card, profiles)) for _ in range(3))
        for profiles in ([], hundred)
    )
    print(
        f"features to JSON: {without:.3f} ms; a hundred profiles add {with_them - without:.3f} ms "
        "(target: under 1)"
    )
    return with_them - without < 1


def praat_pitch(files: list[Path]) -> float:
    """A voice's pitch in octaves, measured without Dulcet."""
    tracks = (parselmouth.Sound(str(file)).to_pitch(0.02).selected_array for file in files)
    hertz = np.concatenate([track["frequency"] for track in tracks])
    return float(np.log2(np.median(hertz[hertz > 0])))


def simulated() -> bool:
    """Pairs of unheard real voices put in a simulated listener's true order."""
    scorer, table = Scorer(MODEL), read_voices(VOICES)
    card, readings = scorer.card, take_readings(scorer.model, table)
    voices = np.array([each.mean for each in readings.values()])
    truths = {name: voices @ taste for name, taste in listeners.tastes(card).items()}
    files = ([each.file for each in table.recordings if each.voice == voice] for voice in readings)
    truths["low voices by Praat"] = -np.array([praat_pitch(own) for own in files])
    met = True
    for name, truth in truths.items():
        before = listeners.pairs_right(voices @ listeners.consensus(card), truth)
        print(f"{name}: the consensus gets {before:.1%} of pairs right")
        needed = {}
        for how in ("chosen", "random"):
            curves = np.array(
                [
                    listeners.learning_curve(card, voices, truth, how == "chosen", seed)
                    for seed in range(LISTENERS)
                ]
            )
            needed[how], last = listeners.answers_to_goal(curves.mean(axis=0)), curves[:, -1]
            print(
                f"  {how} pairs: {last.mean():.1%} after {listeners.ANSWERS} answers (worst "
                f"listener {last.min():.1%}); {listeners.GOAL:.0%} after {needed[how]}"
            )
            met &= last.mean() >= listeners.GOAL
        met &= needed["chosen"] < needed["random"]
    for answers in (3, 10, 40):
        near = [listeners.after_coin_flips(card, voices, answers, seed) for seed in range(500)]
        print(
            f"{answers} random answers: r with the consensus has median {np.median(near):.3f} "
            f"and is under 0.8 for {np.mean(np.less(near, 0.8)):.1%} of listeners"
        )
    return bool(met)


def real() -> bool:
    """Humoresque's listeners, each left out of the merit space in turn."""
    ratings = read_ratings(DATA / "humoresque" / "ratings.csv")["likability"]
    card = Scorer(MODEL).card
    scores = np.array(
        [
            pair
            for index in range(len(ratings.listeners))
            for pair in listeners.left_out(card, ratings, [index])
        ]
    )
    gain = scores[:, 0] - scores[:, 1]
    print(
        f"{len(scores)} real listeners: profile {scores[:, 0].mean():.2%}, consensus "
        f"{scores[:, 1].mean():.2%}; gain {100 * gain.mean():+.2f} points, "
        f"standard error {100 * gain.std() / np.sqrt(len(gain)):.2f} (target: no loss)"
    )
    return bool(gain.mean() >= 0)


def rank() -> bool:
    """How often a reader is told apart from themselves in another chapter. It should be 5%."""
    scorer, table = Scorer(MODEL), read_voices(VOICES)
    recordings = tuple(
        replace(each, voice="-".join(re.split("[-_]", each.file.stem)[:2]))
        for each in table.recordings
    )
    reader = {each.voice: each.voice.split("-")[0] for each in recordings}
    chapters = take_readings(scorer.model, replace(table, speakers=reader, recordings=recordings))
    blank = Calibration(scorer.card, "anyone").profile()
    blank = replace(blank, direction=(0,) * len(blank.direction))
    tastes = {cue: [replace(blank, cue_weights={cue: 1})] for cue in TASTE_CUES}
    pairs = list(combinations(chapters, 2))
    same = np.array([reader[first] == reader[second] for first, second in pairs])
    shares = []
    for name, profiles in {"consensus": [], **tastes}.items():
        ranking = rank_voices(scorer.card, chapters, profiles)
        ties = {each.voice: set(each.tied_with) for each in ranking}
        apart = np.array([second not in ties[first] for first, second in pairs])
        shares.append(apart[same].mean())
        print(
            f"{name}: told apart are {apart[same].sum()} of {same.sum()} pairs of one reader's "
            f"chapters, and {apart[~same].mean():.0%} of pairs of different readers"
        )
    return bool(np.mean(shares) <= 0.075)


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (cost, simulated, real, rank)}
    with threadpool_limits(1):
        results = [PARTS[name]() for name in sys.argv[1:] or PARTS]
    sys.exit(not all(results))
