"""The questions of a rating test, from `--question`."""

import re
from collections.abc import Iterable

from dulcet.listening.design import LIKABILITY, ListeningError, Question
from dulcet.listening.export import TRIAL_COLUMNS
from dulcet.training.tables.sheet import column_name, quote

MAX_QUESTIONS = 6
MAX_WORDING_LETTERS = 120

_NAME = re.compile(r"[^\W\d_]\w{0,29}")
_RESERVED = {"voice", "listener", "speaker", "file", "sex", "merit", *TRIAL_COLUMNS}
_LEVELS = ("Very low", "Low", "Somewhat low", "Medium", "Somewhat high", "High", "Very high")
_DEGREES = ("Not at all", "Hardly", "Slightly", "Moderately", "Quite", "Very", "Extremely")
_ATTRACTIVENESS = Question(
    "attractiveness",
    "How attractive is this voice?",
    tuple(
        point.replace("likable", "attractive").replace("Likable", "Attractive")
        for point in LIKABILITY.points
    ),
)


def parse_questions(options: Iterable[str]) -> tuple[Question, ...]:
    """Likability, and a question for each `NAME` or `NAME=WORDING`. Raises `ListeningError`."""
    questions = {LIKABILITY.name: LIKABILITY}
    for option in options:
        question = _parse(option)
        if question.name in questions and question.name != LIKABILITY.name:
            raise ListeningError(f"the question {quote(question.name)} is given twice")
        questions[question.name] = question
    if len(questions) > MAX_QUESTIONS:
        raise ListeningError(f"a test can ask at most {MAX_QUESTIONS} questions, with likability")
    return tuple(questions.values())


def _parse(option: str) -> Question:
    heading, _, wording = (part.strip() for part in option.partition("="))
    name = column_name(heading)
    if not _NAME.fullmatch(name):
        raise ListeningError(
            f"{quote(heading)} cannot head a column: give a question as one word, "
            'or as "warmth=How warm is this voice?"'
        )
    if name in _RESERVED:
        raise ListeningError(f"{quote(heading)} means something else in a table: take another name")
    if len(wording) > MAX_WORDING_LETTERS:
        raise ListeningError(f"a question can have at most {MAX_WORDING_LETTERS} letters")
    if wording:
        return Question(name, wording, _DEGREES)
    built_in = {each.name: each for each in (LIKABILITY, _ATTRACTIVENESS)}
    wording = f"How would you rate this voice's {name.replace('_', ' ')}?"
    return built_in.get(name, Question(name, wording, _LEVELS))
