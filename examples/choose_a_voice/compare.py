"""Compare voices, given a folder of WAV files for each: python compare.py FOLDER..."""

import sys
from pathlib import Path

import dulcet
from dulcet.stream.files import read_audio


def summarise(scorer, folder):
    clips = [read_audio(path) for path in sorted(folder.glob("*.wav"))]
    if len({rate for _, rate in clips}) != 1:
        sys.exit(f"{folder}: expected WAV files with one sample rate")
    with scorer.session(clips[0][1]) as session:
        for samples, _ in clips:
            session.feed(samples[:, 0])
            session.flush()
        return session.finish()[-1]  # The main talker's summary comes last.


scorer = dulcet.Scorer()
for folder in map(Path, sys.argv[1:] or sys.exit(__doc__)):
    summary = summarise(scorer, folder)
    print(f"{folder.name}: {summary.speech_seconds:.0f} s of speech scored")
    if summary.utterances:
        for name, percentile in {
            "likability": summary.percentile,
            **(summary.traits or {}),
        }.items():
            low, high = scorer.model.percentile_range(percentile, summary.speech_seconds, name)
            print(f"  {name:<11}{percentile:3.0f}  ({low:.0f} to {high:.0f})")
print("Percentiles among human voices, with 95% ranges. For synthetic voices they are unchecked")
print("against listeners: run `dulcet rate` before you rely on them.")
