"""A test's answers as the tables that `dulcet train` takes."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from dulcet.atomic import replacing
from dulcet.listening.design import Design, Listener
from dulcet.listening.recordings import VOICES_FILE
from dulcet.listening.store import Store
from dulcet.training.tables import write_table
from dulcet.training.tables.writer import Cell, table_bytes

TRIAL_COLUMNS = ("trial", "repeats_trial")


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


def write_judgements(store: Store) -> None:
    """Write every answer so far, repeats included. A table that someone edited is kept beside it.

    With no new answers, the table is left as it is.
    """
    design = store.design
    assert design is not None
    path = judgements_file(design, store.folder)
    content = table_bytes(_header(design), _rows(design, store.listeners))
    digest, written = _digest(content), store.export_digests()
    if path.exists():
        if written == [digest]:
            return
        if (found := _digest(path.read_bytes())) in (*written, digest):
            # Either may be on disk if the process dies during the write.
            store.save_export_digests(found, digest)
        else:
            kept = path.rename(unused_name(path, "edited"))
            warnings.warn(
                f"{path} had been edited, so that version is kept as {kept}", stacklevel=1
            )
            store.save_export_digests(digest)
    else:
        store.save_export_digests(digest)
    with replacing(path) as draft:
        draft.write_bytes(content)
    store.save_export_digests(digest)


def edited_copies(design: Design, folder: Path) -> list[str]:
    """The names under which edited tables have been kept."""
    pattern = f"{judgements_file(design, folder).stem}-edited-*.csv"
    return sorted(file.name for file in folder.glob(pattern))


def unused_name(path: Path, label: str) -> Path:
    """The first of `STEM-LABEL-1`, `STEM-LABEL-2` and so on that nothing has."""
    names = (path.with_stem(f"{path.stem}-{label}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _header(design: Design) -> list[str]:
    columns = {
        "rating": ["voice", *(question.name for question in design.settings.questions)],
        "pairs": ["winner", "loser"],
        "triplets": ["winner", "loser", "loser2"],
    }
    return ["listener", *columns[design.settings.mode], *TRIAL_COLUMNS]


def _rows(design: Design, listeners: Sequence[Listener]) -> Iterator[list[Cell]]:
    for listener in listeners:
        for trial in listener.answered:
            cells: list[Cell]
            if design.settings.mode == "rating":
                cells = [design.clips[trial.clips[0]].voice, *trial.answers]
            else:
                cells = [design.clips[clip].voice for clip in trial.ranked]
            yield [listener.name, *cells, trial.number, trial.repeats]
