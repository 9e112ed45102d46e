"""The feature table, for users who have measurements and no audio."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dulcet.errors import TableError
from dulcet.features.band import BANDS, Band
from dulcet.training.arrays import Float64s
from dulcet.training.tables.ids import known_voices
from dulcet.training.tables.ratings import TARGETS
from dulcet.training.tables.sheet import Sheet, listing, quote, read_sheet
from dulcet.training.tables.voices import Voices, groups_of, speakers_of, table_path

# A target among the features would let a model read its own answer.
_NOT_FEATURES = {
    *("voice", "speaker", "sex", "file", "channel", "start", "end", "listener", "id", "index"),
    *("score", "target"),
}
_TARGET_WORDS = {"rating", "ratings", "label", "mos", "ewe", "likeability", *TARGETS}


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Rows of named features. A voice may have several rows.

    Attributes:
        names: The features, as the table spells them.
        matrix: Finite values, shaped (rows, features).
        row_voices: The voice of each row.
        voices: The speakers and groups.
        band: The one in which Dulcet measured the features, if the table says.
    """

    names: tuple[str, ...]
    matrix: Float64s
    row_voices: tuple[str, ...]
    voices: Voices
    band: Band | None = None


def read_features(path: str | Path, voices: Voices | None = None) -> FeatureTable:
    """Read `voice` plus numeric columns, or the CSV that `dulcet features` writes.

    Without a `voice` column, each row's `file` is looked up in `voices`; without those
    too, the voice is the file's name less its extension. The table's own `speaker` and
    `sex` columns add to what `voices` says.

    Raises:
        TableError: With the row, for an unknown voice or file, or a missing value.
    """
    sheet = read_sheet(path, ("voice",), ("file",))
    row_voices = sheet.ids("voice") if "voice" in sheet.names else _voices_by_file(sheet, voices)
    rows = range(len(row_voices))
    row_voices = known_voices(sheet, row_voices, rows, voices.ids if voices else None)
    own = Voices(
        sheet.path, speakers_of(sheet, row_voices), groups_of(sheet, row_voices, ["sex"]), ()
    )
    answers = sheet.columns_with_words(_TARGET_WORDS)
    columns = sheet.numeric_columns(but={*_NOT_FEATURES, *answers})
    if left_out := [name for name in answers if name not in TARGETS]:
        warnings.warn(f"{sheet.path}: not used as features: {listing(left_out)}", stacklevel=2)
    if not columns:
        raise TableError(f"{sheet.path}: none of its {len(sheet.names)} columns holds a feature")
    names = tuple(sheet.heading(name) for name in columns)
    matrix = np.column_stack([sheet.numbers(name) for name in columns])
    if len(gaps := np.argwhere(np.isnan(matrix))):
        row, column = gaps[0]
        raise sheet.error(row, f"no value for {quote(names[column])} ({len(gaps)} missing in all)")
    voices = _combined(voices, own) if voices else own
    return FeatureTable(names, matrix, tuple(row_voices), voices, _band(sheet))


def _combined(voices: Voices, own: Voices) -> Voices:
    """A speaker that only the feature table names must still stay in one fold."""
    speakers = dict(voices.speakers)
    if all(voice == speaker for voice, speaker in speakers.items()):
        speakers |= own.speakers
    first: dict[str, str] = {}
    for voice, speaker in own.speakers.items():
        other = first.setdefault(speaker, voice)
        if speakers[other] != speakers[voice]:
            raise TableError(
                f"{own.path}: voices {quote(other)} and {quote(voice)} have one speaker here "
                f"and two in {voices.path}"
            )
    groups = {name: dict.fromkeys(speakers, "") | dict(each) for name, each in own.groups.items()}
    return replace(voices, speakers=speakers, groups={**groups, **voices.groups})


def _band(sheet: Sheet) -> Band | None:
    found = {cell.casefold() for cell in sheet.text("band")}
    if len(found) > 1 and not found.isdisjoint(BANDS):
        raise TableError(f"{sheet.path}: mixes the bands {listing(sorted(found))}")
    return BANDS.get(found.pop())


def _voices_by_file(sheet: Sheet, voices: Voices | None) -> list[str]:
    files = [table_path(cell) for cell in sheet.ids("file")]
    if voices is None or not voices.recordings:
        return _voices_by_stem(sheet, files)
    # The features were extracted from some other folder: compare the ends of the paths.
    owners = [
        (parts[start:], recording.voice)
        for recording in voices.recordings
        for parts in [recording.file.absolute().parts]
        for start in range(len(parts))
    ]
    claims = Counter(ending for ending, _ in set(owners))
    owner = {ending: voice for ending, voice in owners if claims[ending] == 1}
    found = []
    for index, file in enumerate(files):
        endings = (file.parts[start:] for start in range(len(file.parts)))
        voice = next((owner[ending] for ending in endings if ending in owner), None)
        if voice is None:
            raise sheet.error(index, f"{quote(str(file))} matches no one voice in {voices.path}")
        found.append(voice)
    return found


def _voices_by_stem(sheet: Sheet, files: list[Path]) -> list[str]:
    first: dict[str, Path] = {}
    for index, file in enumerate(files):
        if first.setdefault(file.stem, file) != file:
            raise sheet.error(
                index, f"two files are named {quote(file.stem)}; add a voice column to tell whose"
            )
    return [file.stem for file in files]
