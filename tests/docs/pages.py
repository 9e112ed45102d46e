"""Finds the examples in the docs, and decides which can run. docs/development.md has the rules."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(
    r"(?P<mark><!-- not run: [^\n]+ -->\s*)?^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
_ADDRESS = re.compile(r"\b(?:https?|wss?|postgresql)://([^/\s\"')]*)")
_DEFAULT_SERVER = ("127.0.0.1:8765", "localhost:8765")
# Any other program sets a machine up, and is left out.
_PROGRAMS = {"cat", "curl", "dulcet", "ffmpeg", "python", "sox"}
# These wait for a device or a person, or load the machine for minutes.
_CHECKED_ONLY = {"bench", "devices", "listen", "rate", "serve"}


@dataclass(frozen=True)
class Command:
    """One command line of a shell block."""

    line: str
    is_marked: bool

    @property
    def words(self):
        lexer = shlex.shlex(self.line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return list(lexer)

    @property
    def dulcet_arguments(self):
        """What follows `dulcet` up to any pipe or redirection, if it is called."""
        words = [word for word in self.words if not re.match(r"[A-Z_]+=", word)]
        starts = [i for i, word in enumerate(["|", *words[:-1]]) if word in ("|", "&&")]
        for start in (i for i in starts if words[i] == "dulcet"):
            ends = (i for i in range(start, len(words)) if set(words[i]) <= set("|&<>;"))
            return words[start + 1 : next(ends, None)]
        return None

    @property
    def can_run(self):
        words, arguments = self.words, self.dulcet_arguments or [None]
        asks_a_person = arguments[0] == "calibrate" and not {"--comparisons", "--ratings"} & {
            *words
        }
        return not (
            self.is_marked
            or words[0] not in _PROGRAMS
            or words[-1] == "&"
            or (words[0] == "python" and not words[1].startswith(("-c", "examples/")))
            or any(word.startswith(("/", "sqlite:////")) for word in words)
            or arguments[0] in _CHECKED_ONLY
            or asks_a_person
            or names_another_server(self.line)
        )


def names_another_server(code):
    return any(address not in _DEFAULT_SERVER for address in _ADDRESS.findall(code))


def examples(text):
    """In order, each shell `Command`, and the source of each Python block that is to run."""
    for block in _BLOCK.finditer(text):
        code, is_marked = textwrap.dedent(block["code"]), bool(block["mark"])
        # These are how a figure was measured, on a whole corpus.
        is_marked |= "DULCET_DATA/" in code
        lines = code.replace("\\\n", " ").splitlines()
        if block["language"] == "python" and not is_marked:
            yield code
        elif block["language"] == "console":
            yield from (Command(line[2:], is_marked) for line in lines if line.startswith("$ "))
        elif block["language"] in ("sh", "bash"):
            kept = (line for line in lines if line.strip() and not line.lstrip().startswith("#"))
            yield from (Command(line, is_marked) for line in kept)
