"""How well talkers are told apart and bleed is left out, on real and on simulated conversation.

    python benchmarks/talkers.py [real] [meetings] [simulated] [listener] [alone] [bleed] [cost]

"Recording" is a file, which may be heard twice. "Live" is a stream's events as they came, and
"stored" is that stream corrected at its end. Turns are scored with pyannote.metrics. `--model`
names another model than the default.
"""

import argparse
import io
import time
from collections import defaultdict

import conversations
import numpy as np
import soundfile
from conversations import RATE
from harness import DATA, Targets
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

from dulcet import Scorer
from dulcet.engine.feature_session import FeatureSession
from dulcet.talkers.attribution import Expected
from dulcet.training.conditions import degrade

CLOSE_SD, BLEED = 0.25, 10 ** (-20 / 20)
SIMULATED_CALLS = 48
# The readers' calls that thresholds were tuned on come from seed 0.
SEED = 1
REAL = DATA / "conversations"
WAYS = "recording", "live", "stored"
KNOWLEDGE = {"told": {"talkers": 2}, "likely": {"two": True}, "not told": {}}


def as_file(*channels):
    file = io.BytesIO()
    soundfile.write(file, np.column_stack(channels), RATE, "FLOAT", format="WAV")
    return file


def hearings(scorer, samples, talkers=None, two=False):
    expected = {0: Expected(two=two)}
    session = scorer.session(RATE, talkers=talkers, expected=expected, correctable=True)
    live = session.feed(samples.astype(np.float32)) + session.finish()
    recording = scorer.score_file(as_file(samples), talkers=talkers, expect_two=two)
    return {"recording": recording, "live": live, "stored": session.corrected() or live}


def summaries(events):
    return [each for each in events if each.type == "summary" and each.utterances]


def annotation(turns):
    found = Annotation()
    for number, (label, start, end) in enumerate(turns):
        found[Segment(start, end), number] = label
    return found.support()


def attribution(truth, events):
    """Seconds scored for the right person, scored, and spoken. And who each talker is."""
    scores = annotation((str(e.talker), e.start, e.end) for e in events if e.type == "score")
    cut_out = Timeline([Segment(e.start, e.end) for e in events if e.type == "skipped"])
    speech = truth.get_timeline().support()
    found = scores.extrude(cut_out).crop(speech)
    metric = DiarizationErrorRate()
    right = metric(truth, found, uem=speech, detailed=True)["correct"]
    seconds = right, found.get_timeline().duration(), speech.duration()
    return seconds, metric.optimal_mapping(truth, found)


def spread(scorer):
    return np.subtract(*np.percentile(scorer.card.reference.percentiles, [84.1, 15.9])) / 2


def judge_calls(scorer, calls):
    """`calls` are kinds, two tracks, and the truth, whose labels are ch0 and ch1."""
    seconds, shares = defaultdict(list), defaultdict(list)
    for kinds, tracks, truth in calls:
        own = [summaries(scorer.score_file(as_file(track), talkers=1)) for track in tracks]
        for told, options in KNOWLEDGE.items():
            for track in [] if told == "told" else tracks:
                for way, events in hearings(scorer, track, **options).items():
                    shares[f"{told}: one stays one", way].append(len(summaries(events)) == 1)
            for way, events in hearings(scorer, tracks.sum(axis=0), **options).items():
                times, people = attribution(truth, events)
                found = {people.get(str(e.talker)): e.likability for e in summaries(events)}
                shares[f"{told}: two found", way].append(len(found) == len(summaries(events)) == 2)
                shares[f"{told}: score close", way] += [
                    abs(found.get(f"ch{n}", np.inf) - each[0].likability)
                    <= CLOSE_SD * spread(scorer)
                    for n, each in enumerate(own)
                    if each
                ]
                for name in (told, *(f"{told}, {kind}" for kind in kinds)):
                    seconds[name, way].append(times)
    figures = {key: 100 * np.mean(values) for key, values in shares.items()}
    for (name, way), times in seconds.items():
        right, scored, spoken = np.sum(times, axis=0)
        figures[f"{name}: right person", way] = 100 * right / scored
        figures[f"{name}: speech scored", way] = 100 * scored / spoken
    print(f"{'%':42}recording  live  stored")
    for name in sorted({name for name, _ in figures}):
        print(f"{name:42}" + "".join(f"{figures[name, way]:7.1f}" for way in WAYS))
    return figures


def true_turns(file):
    (truth,) = load_rttm(file.with_suffix(".rttm")).values()
    return truth


def real(scorer, targets):
    files = sorted(REAL.glob("calls/*.flac"))
    calls = [((), soundfile.read(file)[0].T, true_turns(file)) for file in files]
    figures = judge_calls(scorer, calls)
    for name, target in {
        "told: right person": 95,
        "told: speech scored": 75,
        "told: score close": 80,
        "not told: two found": 80,
        "not told: one stays one": 95,
    }.items():
        targets.at_least(f"{len(calls)} real calls, {name}, %", figures[name, "recording"], target)
    errors = []
    for file, (_, _, truth) in zip(files, calls, strict=True):
        (event,) = (each for each in scorer.score_file(file) if each.type == "conversation")
        talk = np.bincount(*zip(*((p.channel, p.talk_seconds) for p in event.parties), strict=True))
        true = [truth.label_duration(label) for label in ("ch0", "ch1")]
        errors.append(100 * abs(talk[0] / talk.sum() - true[0] / sum(true)))
    targets.at_most("talk share on two channels, worst error in points", max(errors), 5)


def meetings(scorer, _targets):
    seconds, counted = defaultdict(list), defaultdict(list)
    for file in sorted(REAL.glob("meetings/*.flac")):
        truth = true_turns(file)
        count = len(truth.labels())
        for told, talkers in (("told", count), ("not told", None)):
            events = scorer.score_file(file, talkers=talkers)
            seconds[told].append(attribution(truth, events)[0])
            counted[told].append(len(summaries(events)) == count)
    for told, times in seconds.items():
        right, scored, spoken = np.sum(times, axis=0)
        print(
            f"{told}: {right / scored:.0%} to the right person, {scored / spoken:.0%} scored, "
            f"{sum(counted[told])} of {len(times)} counted rightly"
        )


def simulated(scorer, _targets):
    judge_calls(
        scorer,
        (
            (kinds, tracks, annotation((f"ch{who}", start, end) for who, start, end in turns))
            for kinds, tracks, turns in conversations.calls(SIMULATED_CALLS, SEED)
        ),
    )


def listener(scorer, _targets):
    errors = defaultdict(list)
    for alone, listened_to in conversations.listened_to(SEED):
        own = scorer.score_file(as_file(alone))[-1].likability
        heard = {"nothing cut out": scorer.score_file(as_file(listened_to), talkers=1)}
        for way, events in (heard | hearings(scorer, listened_to)).items():
            errors[way].append(abs(events[-1].likability - own) / spread(scorer))
    for way, found in errors.items():
        close = np.mean(np.array(found) <= CLOSE_SD)
        print(f"{way}: {close:.0%} of {len(found)} close, mean error {np.mean(found):.2f} SD")


def alone(scorer, _targets):
    """Each reader's longest chapter, and all their chapters, which had different microphones."""
    counts = defaultdict(list)
    for chapters in conversations.chapters().values():
        for name, samples in (("one chapter", chapters[-1]), ("all", np.concatenate(chapters))):
            for told in ("not told", "likely"):
                events = scorer.score_file(as_file(samples), expect_two=told == "likely")
                counts[f"{name}, {told}"].append(len(summaries(events)) == 1)
    for name, outcomes in counts.items():
        print(f"{name}: {sum(outcomes)} of {len(outcomes)} readers stay one")


def bleed(scorer, targets):
    close = defaultdict(list)
    for (gaps, *_), (agent, customer), _ in conversations.calls(SIMULATED_CALLS, SEED):
        echo = degrade(customer[:, None], RATE, "office", SEED)[0][: len(agent), 0]
        alone = scorer.score_file(as_file(agent))[-1].likability
        for name, leak in (("direct", customer), ("late", np.roll(echo, round(0.15 * RATE)))):
            file = as_file(agent + BLEED * leak, customer + BLEED * agent)
            found = scorer.score_file(file, channel=0)[-1].likability or np.inf
            close[name, gaps].append(abs(found - alone) <= CLOSE_SD * spread(scorer))
    for (name, gaps), outcomes in close.items():
        print(f"Bleed, {name}, {gaps}: {np.mean(outcomes):.0%} of {len(outcomes)} close")
    targets.at_least("score close with bleed, %", 100 * np.mean(close["direct", "pauses"]), 95)


def cost(scorer, targets):
    def milliseconds(play, *arguments):
        started = time.process_time()
        play(*arguments)
        return 1000 * (time.process_time() - started)

    def feed_in_turn(expected, chunk):
        sessions = [FeatureSession(scorer.extractor, RATE, expected=expected) for _ in voices]
        for start in range(0, voices.shape[1], chunk):
            for session, voice in zip(sessions, voices, strict=True):
                session.feed(voice[start : start + chunk])

    voices = np.array([np.resize(each[0], 30 * RATE) for _, each in conversations.readers()])
    for name, chunk in (("files", 2 * RATE), ("live", 1024)):
        runs = [
            [milliseconds(feed_in_turn, each, chunk) for each in (None, lambda _: Expected())]
            for _ in range(7)
        ]
        bare, whole = np.min(runs, axis=0) * RATE / voices.size
        print(f"One voice, {name}: {whole:.3f} ms a second, and {bare:.3f} without talkers")
    two = soundfile.read(REAL / "calls" / "repairs-40.flac")[0].sum(axis=1)
    spent = min(milliseconds(scorer.score_file, as_file(two)) for _ in range(3)) * RATE / len(two)
    targets.at_most("a mono recording of two, ms a second", spent, 20)


def main():
    parts = {
        each.__name__: each for each in (real, meetings, simulated, listener, alone, bleed, cost)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--model")
    arguments, targets = parser.parse_args(), Targets()
    scorer = Scorer(arguments.model)
    for name in arguments.parts or parts:
        print(f"\n{name}, with {scorer.card.name}")
        parts[name](scorer, targets)
    targets.exit()


if __name__ == "__main__":
    main()
