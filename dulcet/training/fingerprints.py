"""A model's record of whom it was trained on, so that a later test on them is called out."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from dulcet.errors import ModelError
from dulcet.models.stored import read_versioned, write_json
from dulcet.training.tables import Voices

FORMAT_VERSION = 1
HEARD_FILE = "heard.json"
_DIGITS = 16


@dataclass(frozen=True)
class Fingerprints:
    """The first digits of the SHA-256 of each speaker's id and of each recording."""

    speakers: tuple[str, ...]
    recordings: tuple[str, ...]
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, voices: Voices, used: Collection[str]) -> "Fingerprints":
        """The record of the `used` voices."""
        speakers = {_of_id(voices.speakers[voice]) for voice in used}
        return cls(tuple(sorted(speakers)), tuple(sorted(_of_recordings(voices, used))))

    @classmethod
    def read(cls, folder: Path) -> "Fingerprints | None":
        """A model folder's record, if it has one. Raises `ModelError`."""
        path = folder / HEARD_FILE
        return read_versioned(path, cls, FORMAT_VERSION, ModelError) if path.exists() else None

    def write(self, folder: Path) -> None:
        """Store the record in a model folder."""
        write_json(folder / HEARD_FILE, self)

    def shared_with(self, other: "Fingerprints") -> tuple[int, int]:
        """How many speaker ids, and how many recordings, the two have in common."""
        speakers = set(self.speakers).intersection(other.speakers)
        return len(speakers), len(set(self.recordings).intersection(other.recordings))


def _of_id(speaker: str) -> str:
    return hashlib.sha256(speaker.casefold().encode()).hexdigest()[:_DIGITS]


def _of_recordings(voices: Voices, used: Collection[str]) -> set[str]:
    wanted, digests = set(used), set()
    for recording in voices.recordings:
        if recording.voice in wanted and recording.file.is_file():
            with recording.file.open("rb") as file:
                digests.add(hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS])
    return digests
