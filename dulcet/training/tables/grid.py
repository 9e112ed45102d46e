"""Ratings laid out with one column per listener, or one per voice as survey tools export them."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dulcet.errors import TableError
from dulcet.training.arrays import Float64s
from dulcet.training.tables import survey
from dulcet.training.tables.ids import people
from dulcet.training.tables.numbers import looks_numeric
from dulcet.training.tables.scale import columns_on_scale, point_of, read_points
from dulcet.training.tables.sheet import Sheet, listing, quote

_IDS = {"voice", "listener", "file", "speaker", survey.RESPONSE_ID}
# Columns of numbers that stand beside the ratings.
_NOT_RATINGS = {
    *("sex", "group", "timestamp", "id", "index", "no", "no.", "#", "row", "n", "count"),
    *("note", "notes", "comment", "comments", "ewe", "sum"),
}
_NOT_RATING_WORDS = {
    *("mean", "average", "avg", "median", "mos", "total", "sd", "std", "stdev", "deviation"),
    *("variance", "duration", "progress", "finished", "status", "latitude", "longitude"),
    *("age", "gender", "consent", "attention", "headphones"),
}
# How a question words each quality.
_QUALITY_WORDS = {"likability": "like?ab", "attractiveness": "attractiv"}
_BRACKETED_PART = re.compile(r".*\S\s*\[([^\[\]]+)\]", re.DOTALL)
_MAX_WORDS_IN_ID = 6


@dataclass(frozen=True, eq=False)
class Grid:
    """One quality's cells: `values[row, column]`, and the voice or listener of each column."""

    headings: list[str]
    values: Float64s


def responses(sheet: Sheet) -> tuple[Sheet, list[str]]:
    """An export's rows that people gave, and the listener of each."""
    if "distributionchannel" in sheet.names or "ipaddress" in sheet.names:
        real = list(
            map(survey.is_response, sheet.text("status"), sheet.text("distributionchannel"))
        )
        if not any(real):
            raise TableError(f"{sheet.path}: every row is a preview, a test response or spam")
        if not all(real):
            problem = f"previews, test responses and spam are left out ({real.count(False)} in all)"
            warnings.warn(str(sheet.error(real.index(False), problem)), stacklevel=2)
            kept = np.flatnonzero(real)
            numbers, rows = [sheet.row_numbers[i] for i in kept], [sheet.rows[i] for i in kept]
            sheet = replace(sheet, row_numbers=numbers, rows=rows)
    # An address tells that two rows are one person's, but must not end up in a model.
    first: dict[str, int] = {}
    listeners = []
    cells = (sheet.text(name) for name in ("listener", survey.RESPONSE_ID, "email"))
    for number, (name, response, address) in enumerate(zip(*cells, strict=True), 1):
        number = first.setdefault(address.casefold(), number) if "@" in address else number
        listeners.append(name or response or f"response {number}")
    return sheet, people(listeners)


def read_grids(
    sheet: Sheet, known: Collection[str] | None, extra: Sequence[str]
) -> dict[str, Grid]:
    """Each quality's grid. A warning names the columns of numbers that are in none.

    Args:
        known: The voices that exist.
        extra: Further qualities to read, as an export's questions word them.
    """
    numeric = [name for name in dict.fromkeys(sheet.names) if _holds_numbers(sheet, name)]
    by_voice = "voice" not in sheet.names
    exact = {voice.casefold() for voice in known or ()} if by_voice else set()
    named = _named_like_ratings(sheet, numeric)
    columns = [name for name in numeric if name in named or name in exact]
    _refuse_answers_in_words(sheet, columns)
    if survey.is_export(sheet.names):
        chosen = _by_question(sheet, columns, known, extra)
    else:
        chosen = {"likability": {name: sheet.heading(name) for name in columns}}
    grids, read = {}, set()
    for quality, headings in chosen.items():
        values = {name: read_points(sheet, name) for name in headings}
        fits = columns_on_scale(list(values.values()))
        if kept := [name for name, fit in zip(values, fits, strict=True) if fit]:
            cells = np.column_stack([values[name] for name in kept])
            grids[quality] = Grid([headings[name] for name in kept], cells)
            read.update(kept)
    if survey.is_export(sheet.names):
        for grid in grids.values():
            _refuse_misleading_columns(sheet, grid)
    if grids and (left_out := [name for name in numeric if name not in read]):
        warnings.warn(f"{sheet.path}: not read as ratings: {listing(left_out, 30)}", stacklevel=2)
    return grids


def _answers(sheet: Sheet, name: str) -> list[str]:
    """The answers under a heading, which an export may repeat, as for comments."""
    return [point for cell in sheet.all_text(name) if cell and (point := point_of(cell))]


def _holds_numbers(sheet: Sheet, name: str) -> bool:
    if not name or name in _IDS:
        return False
    answers = _answers(sheet, name)
    # In an export, one number among sentences is a comment.
    least = len(answers) / 4 if survey.is_export(sheet.names) else 0
    return sum(map(looks_numeric, answers)) > least


def _named_like_ratings(sheet: Sheet, columns: list[str]) -> set[str]:
    words = {}
    for name in columns:
        spaced = re.sub(
            r"(?<=[a-z])(?=[A-Z])", " ", f"{sheet.heading(name)} {sheet.question(name)}"
        )
        words[name] = _NOT_RATING_WORDS.intersection(re.findall(r"[^\W\d_]+", spaced.casefold()))
    # A word that most headings share is part of how the voices or listeners are named.
    counts = Counter(word for each in words.values() for word in each)
    shared = {word for word, count in counts.items() if count > max(1, len(columns) / 3)}
    return {
        name
        for name in columns
        if name not in _NOT_RATINGS
        and words[name] <= shared
        and ("voice" in sheet.names or not survey.is_own_column(sheet.heading(name)))
    }


def _by_question(
    sheet: Sheet, columns: list[str], known: Collection[str] | None, extra: Sequence[str]
) -> dict[str, dict[str, str]]:
    """For each quality that an export asks about, its columns and the voice of each."""
    voices = {name: _voice_part(sheet.heading(name)) for name in columns}
    if known:
        ids = _Ids(known)
        found = {name: ids.named_in(sheet.heading(name), sheet.question(name)) for name in columns}
        matched = {name: voice for name, voice in found.items() if voice}
        # Where few columns name a voice, the rest are reported as unknown voices.
        voices = matched if 2 * len(matched) > len(columns) else voices | matched
    wording = {name: f"{name} {sheet.question(name)}".casefold() for name in voices}
    patterns = _QUALITY_WORDS | {
        name: re.escape(name.casefold()) for name in extra if name not in _QUALITY_WORDS
    }
    asked = {
        quality: {name: voices[name] for name in voices if re.search(pattern, wording[name])}
        for quality, pattern in patterns.items()
    }
    # A question put about every voice takes a fair share of the columns.
    least = max(1, len(voices) / 7)
    asked = {quality: each for quality, each in asked.items() if len(each) > least}
    taken = Counter(name for each in asked.values() for name in each)
    if max(taken.values(), default=1) > 1:  # one question names two qualities
        return {"likability": voices}
    if asked.keys().isdisjoint(_QUALITY_WORDS):
        return {"likability": {name: voices[name] for name in voices if name not in taken}} | asked
    return asked


def _voice_part(heading: str) -> str:
    part = _BRACKETED_PART.fullmatch(heading)
    return part[1].strip() if part else heading


class _Ids:
    """Finds the voice that a question names: "How likable is voice 3?" names `voice3`."""

    def __init__(self, known: Collection[str]) -> None:
        self._exact = set(known)
        self._voices: dict[str, set[str]] = {}
        for voice in known:
            self._voices.setdefault(survey.squashed(voice), set()).add(voice)

    def named_in(self, heading: str, question: str) -> str | None:
        # Qualtrics puts the row of a matrix after the question and a dash.
        parts = [heading, _voice_part(heading), question.rpartition(" - ")[2]]
        for part in parts:
            if part in self._exact:
                return part
        for text in [*parts[1:], question]:
            words = re.findall(r"\w+", text)
            for length in range(_MAX_WORDS_IN_ID, 0, -1):
                runs = ("".join(words[at : at + length]) for at in range(len(words) - length + 1))
                # Inside a sentence, a bare number or a word such as "a" is no name.
                keys = (survey.squashed(run) for run in runs)
                keys = (key for key in keys if length == len(words) or _is_distinctive(key))
                if found := {voice for key in keys for voice in self._voices.get(key, ())}:
                    return found.pop() if len(found) == 1 else None
        return None


def _is_distinctive(key: str) -> bool:
    return len(key) > 2 or not (key.isdigit() or key.isalpha())


def _refuse_answers_in_words(sheet: Sheet, numeric: list[str]) -> None:
    others = set(sheet.names) - {"", *numeric, *_IDS, *_NOT_RATINGS}
    answers = {
        name: {answer for answer in _answers(sheet, name) if not re.search(r"\d", answer)}
        for name in sheet.names
        if name in others and not survey.is_own_column(name)
    }
    counts = Counter(answer for each in answers.values() for answer in each)
    shared = [answer for answer, count in counts.most_common() if count > 1]
    if len(shared) > 2 and counts[shared[0]] > len(numeric):
        raise TableError(
            f"{sheet.path}: the answers are words with no numbers, such as {quote(shared[0])}; "
            "export numeric values, or begin each choice with its number"
        )


def _refuse_misleading_columns(sheet: Sheet, grid: Grid) -> None:
    voice, count = Counter(grid.headings).most_common(1)[0]
    answers = [column[np.isfinite(column)] for column in grid.values.T]
    is_sparse = np.isnan(grid.values).mean() > 0.5 and max(map(len, answers)) > 2
    if is_sparse and all(len(set(each)) < 2 for each in answers):
        raise TableError(
            f"{sheet.path}: has a column for each choice; export one column for each question "
            '("condensed" in SurveyMonkey)'
        )
    if count > 1 and len(set(grid.headings)) < 0.75 * len(grid.headings):  # more than repeats
        raise TableError(
            f"{sheet.path}: {count} columns rate the voice {quote(voice)}; keep one question, "
            'or word the one to read with "likable"'
        )
