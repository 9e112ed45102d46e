"""A folder of recordings, read as a table of voices."""

import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from dulcet.errors import AudioError
from dulcet.stream.files import SUFFIXES, find_audio
from dulcet.training.tables import Recording, Voices, read_voices

VOICES_FILE = "voices.csv"
FOLDER_GROUP = "folder"
# Marks the results of a listening test, whose clips are copies and not further recordings.
TEST_FILE = "test.sqlite"


def find_voices(source: Path, *, folders_are_groups: bool = False) -> Voices:
    """The voices of a table, of a folder's `voices.csv`, or else of a folder's audio files.

    Each file is then a voice, and the files of one subfolder share a speaker, so that no test
    of a model has them on both sides. With `folders_are_groups` they share a group instead,
    and the folders inside it are the speakers.

    Raises:
        AudioError: There are no recordings.
        TableError: The table is malformed.
    """
    table = source / VOICES_FILE if source.is_dir() else source
    if table.suffix.lower() in SUFFIXES and table.is_file():
        raise AudioError(f"{source}: is one recording: give the folder that holds them")
    if table.is_file():
        return read_voices(table)
    if not source.is_dir():
        raise AudioError(f"{source}: no such folder")
    copies = {marker.parent for marker in source.rglob(TEST_FILE)}
    files = [file for file in map(Path, find_audio([source])) if copies.isdisjoint(file.parents)]
    if not files:
        raise AudioError(f"{source}: holds no recordings")
    root = os.path.commonpath([file.parent.absolute() for file in files])
    paths = [file.absolute().relative_to(root) for file in files]
    voices = distinct_ids(path.with_suffix("").as_posix() for path in paths)

    def folders(depth: int) -> dict[str, str]:
        return {
            voice: _as_id("/".join(path.parts[:depth])) if len(path.parts) > depth else ""
            for voice, path in zip(voices, paths, strict=True)
        }

    return Voices(
        source,
        {voice: name or voice for voice, name in folders(1 + folders_are_groups).items()},
        {FOLDER_GROUP: folders(1)} if folders_are_groups else {},
        tuple(map(Recording, voices, files, range(1, len(files) + 1))),
    )


def distinct_ids(names: Iterable[str]) -> list[str]:
    """Names as ids that survive a table and differ in more than case: `a`, `a (2)`."""
    ids: dict[str, str] = {}
    for name in map(_as_id, names):
        candidate, number = name, 1
        while candidate.casefold() in ids:
            number += 1
            candidate = f"{name} ({number})"
        ids[candidate.casefold()] = candidate
    return list(ids.values())


def _as_id(name: str) -> str:
    words = unicodedata.normalize("NFC", name).split()
    return "".join(letter if letter.isprintable() else "_" for letter in " ".join(words)) or "_"
