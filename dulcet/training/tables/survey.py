"""What survey tools add to a table: header rows, columns of their own and trial responses."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from dulcet.training.tables.files import Row

RESPONSE_ID = "response id"
# Squashed headings, and the names by which `Sheet` knows them.
SYNONYMS = {
    **dict.fromkeys(["responseid", "respondentid"], RESPONSE_ID),
    **dict.fromkeys(["zeitstempel", "horodateur", "marcatemporal", "tijdstempel"], "timestamp"),
    **dict.fromkeys(["emailaddress", "username"], "email"),
    "startdate": "start date",
}
# A column that marks an export: of Qualtrics or SurveyMonkey, Google Forms, Microsoft Forms.
MARKERS = (RESPONSE_ID, "start date", "timestamp", "completion time")

_OWN_COLUMN = re.compile(
    r"(start|end|recorded|completion|lastmodified)(date|time)|(response|respondent|collector)id"
    r"|ipaddress|recipient\w+|(first|last|user)?name|email(address)?|external(data)?reference"
    r"|distributionchannel|(user)?language|customdata\d*|score|sc\d+|totalpoints"
)
# Qualtrics' quality checks, display orders and page timers; Google's marks for a quiz.
_OWN_FIELD = re.compile(
    r"^Q_[A-Z][a-z]|_DO(_|$)|(First|Last) Click$|Page Submit$|Click Count$|\[(Score|Feedback)\]$"
)
_SINGLE_ANSWER = ("", "response", "open-ended response")
# Qualtrics' `Status` as a label and as a number.
_NOT_RESPONSES = ("survey preview", "survey test", "spam", "1", "2", "8")


@dataclass(frozen=True)
class Header:
    """A table's header, which may take several rows.

    Attributes:
        questions: The wording that an export gives beside each heading, or "".
        rows: The cells of each row that it took.
    """

    headings: list[str]
    questions: list[str]
    rows: list[list[str]]


def squashed(text: str) -> str:
    """Only the letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", text.casefold())


def read_header(first: list[str], rows: Iterator[Row]) -> tuple[Header, Iterator[Row]]:
    """The header that begins with the row `first`, and the rows that follow it."""
    ahead = list(islice(rows, 2))
    below = [cells for _, cells in ahead]
    header = Header(first, [], [first])
    if len(below) > 1 and _holds_import_ids(below[1]):
        header = Header(first, below[0], [first, *below])
    elif below and _holds_import_ids(below[0]):
        header = Header(first, [], [first, below[0]])
    elif below and _rewords(first, below[0]):
        header = Header(first, below[0], [first, below[0]])
    elif below and _holds_subheadings(first, below[0]):
        header = Header(_joined(first, below[0]), [], [first, below[0]])
    return header, chain(ahead[len(header.rows) - 1 :], rows)


def is_export(names: Collection[str]) -> bool:
    """Whether columns of these names come from a survey tool, with one row per response."""
    return "voice" not in names and any(marker in names for marker in MARKERS)


def is_own_column(heading: str) -> bool:
    """Whether the tool itself fills the column, and no listener does."""
    return bool(_OWN_COLUMN.fullmatch(squashed(heading)) or _OWN_FIELD.search(heading))


def is_response(status: str, channel: str) -> bool:
    """Whether a Qualtrics row is a person's, rather than a preview, a test or spam."""
    return status.casefold() not in _NOT_RESPONSES and channel.casefold() not in ("preview", "test")


def _holds_import_ids(cells: list[str]) -> bool:
    return any(re.match(r"""\{\W*ImportId""", cell) for cell in cells)


def _rewords(first: list[str], cells: list[str]) -> bool:
    """Qualtrics' second row has "Response ID" under "ResponseId", and the questions' wording."""
    return any(
        squashed(heading) == squashed(cell) and squashed(cell) in ("responseid", "startdate")
        for heading, cell in zip(first, cells, strict=False)
    )


def _holds_subheadings(first: list[str], cells: list[str]) -> bool:
    """SurveyMonkey's second row names the parts of each question, and no respondent."""
    return any(
        squashed(heading) == "respondentid" and not cell
        for heading, cell in zip(first, cells, strict=False)
    )


def _joined(first: list[str], subheadings: list[str]) -> list[str]:
    """A question stands only over its first part. Parts go in brackets, as Google writes them."""
    headings, question = [], ""
    for heading, part in zip_longest(first, subheadings, fillvalue=""):
        question = heading or question
        headings.append(heading if part.casefold() in _SINGLE_ANSWER else f"{question} [{part}]")
    return headings
