"""Measure `too_quiet` on real speech: python benchmarks/line_alerts.py

Each reader talks for 15 s. Then their own level falls, or they stop and another reader is heard
faintly, as an echo is. The exit status is 1 if over a tenth of the falls raise no alert in 30 s.
"""

import csv
import math
import sys
from collections import defaultdict

import numpy as np
import soxr
from harness import DATA

from dulcet.monitor.calls import Call
from dulcet.monitor.scale import Scale
from dulcet.server.observer import StreamInfo
from dulcet.stream.decoding import encode
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import Scorer

RATE = 8000
BEFORE, AFTER = 15 * RATE, 30 * RATE
ECHO_SECONDS = (10, 20, 30)


def read_readers():
    folder, clips = DATA / "readers", defaultdict(list)
    with (folder / "voices.csv").open() as table:
        for row in csv.DictReader(table):
            samples, rate = read_audio(folder / row["file"])
            clips[row["speaker"]].append(soxr.resample(samples.ravel(), rate, RATE))
    return [np.resize(np.concatenate(each), BEFORE + AFTER) for each in clips.values()]


def seconds_to_alert(scorer, first, second, decibels, encoding):
    samples = np.concatenate([first[:BEFORE], second[BEFORE:] * 10 ** (-decibels / 20)])
    call = Call(StreamInfo("id", None, None, "stream"), Scale.of(scorer.card))
    with scorer.session(RATE, encoding=encoding) as session:
        events = session.feed(encode(samples, encoding)) + session.flush()
    alerts = (alert for event in events for alert in call.hear(event))
    return next((a.at - BEFORE / RATE for a in alerts if a.kind == "too_quiet"), math.inf)


def main():
    scorer, readers, falls = Scorer(), read_readers(), []
    others = readers[1:] + readers[:1]
    for encoding in ("pcm_s16le", "mulaw"):
        for decibels in (32, 40, 48):
            fall = [seconds_to_alert(scorer, each, each, decibels, encoding) for each in readers]
            echo = [
                seconds_to_alert(scorer, first, second, decibels, encoding)
                for first, second in zip(readers, others, strict=True)
            ]
            falls += fall
            mistaken = ", ".join(f"{np.less(echo, s).sum()} in {s} s" for s in ECHO_SECONDS)
            print(
                f"{encoding}, {decibels} dB: {np.isfinite(fall).sum()} of {len(fall)} falls alert, "
                f"after a median {np.median(fall):.0f} s; echoes that alert: {mistaken}"
            )
    return int(np.isfinite(falls).mean() < 0.9)


if __name__ == "__main__":
    sys.exit(main())
