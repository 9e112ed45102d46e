"""An output folder that appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dulcet.atomic import replacing
from dulcet.errors import ModelError
from dulcet.models.card import CARD_FILE, NETWORK_FILE
from dulcet.training.fingerprints import HEARD_FILE

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
HELD_OUT_FILE = "held_out.csv"
_OWN_FILES = {CARD_FILE, NETWORK_FILE, HEARD_FILE, METRICS_FILE, REPORT_FILE, HELD_OUT_FILE}


def check_destination(folder: Path, *, replace: bool) -> None:
    """Raise `ModelError` unless `folder` can be written without losing anything unasked."""
    nearest = next(parent for parent in folder.resolve().parents if parent.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise ModelError(f"{folder}: cannot be made, as {nearest} is not a writable folder")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ModelError(f"{folder}: already exists, and is not a folder")
    held = {entry.name for entry in folder.iterdir()}
    if foreign := held - _OWN_FILES:
        raise ModelError(
            f"{folder}: already exists and holds {min(foreign)!r}, which is no part of a model: "
            "choose another folder"
        )
    if held and not replace:
        raise ModelError(f"{folder}: already exists: choose another folder, or pass --force")


@contextmanager
def new_folder(folder: Path, *, replace: bool) -> Iterator[Path]:
    """A draft folder to fill. It becomes `folder` only if the block ends without an error."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with replacing(folder) as draft:
        draft.mkdir()
        yield draft
        check_destination(folder, replace=replace)
