"""A test's answers as the tables that `dulcet train` takes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from dulcet.listening.design import Design, Listener
from dulcet.listening.recordings import VOICES_FILE
from dulcet.training.tables import write_table
from dulcet.training.tables.writer import Cell

_COLUMNS = {
    "rating": ("listener", "voice", "likability"),
    "pairs": ("listener", "winner", "loser"),
    "triplets": ("listener", "winner", "loser", "loser2"),
}


def judgements_file(design: Design, folder: Path) -> Path:
    """The table of answers. Its stem is the option of `dulcet train` that takes it."""
    return folder / ("ratings.csv" if design.settings.mode == "rating" else "comparisons.csv")


def write_voices(design: Design, folder: Path) -> None:
    """Write the voices table, unless it is there: the organiser may have added to it."""
    if (folder / VOICES_FILE).exists():
        return
    groups = [name for name in design.clips[0].groups if name not in ("source", "start")]
    rows = (
        [
            clip.voice,
            clip.file,
            clip.speaker,
            *map(clip.groups.get, groups),
            clip.source,
            clip.start,
        ]
        for clip in design.clips
    )
    write_table(
        folder / VOICES_FILE, ["voice", "file", "speaker", *groups, "source", "start"], rows
    )


def write_judgements(design: Design, listeners: Sequence[Listener], folder: Path) -> None:
    """Write every answer so far, repeats included."""
    header = [*_COLUMNS[design.settings.mode], "trial", "repeats_trial"]
    write_table(judgements_file(design, folder), header, _rows(design, listeners))


def _rows(design: Design, listeners: Sequence[Listener]) -> Iterator[list[Cell]]:
    for listener in listeners:
        for trial in listener.answered:
            cells: list[Cell]
            if design.settings.mode == "rating":
                cells = [design.clips[trial.clips[0]].voice, trial.answer]
            else:
                cells = [design.clips[clip].voice for clip in trial.ranked]
            yield [listener.name, *cells, trial.number, trial.repeats]
