"""Text that is safe to print, in whatever encoding the terminal has."""

import codecs
import io
import sys

_TRANSLITERATE = "dulcet.transliterate"


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)


def tolerate_output_encoding() -> None:
    """Write the nearest ASCII for each character that standard output's encoding lacks."""
    codecs.register_error(_TRANSLITERATE, _transliterate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=_TRANSLITERATE)


def write_utf8() -> None:
    """For output that a program reads, in which a name must not change."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)


def _transliterate(error: UnicodeError) -> tuple[str, int]:
    from anyascii import anyascii

    assert isinstance(error, UnicodeEncodeError)
    return anyascii(error.object[error.start : error.end]) or "?", error.end
