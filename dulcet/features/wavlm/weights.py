"""Finds the published weights: in a local folder, in the cache, or on Hugging Face."""

import hashlib
import logging
import os
from pathlib import Path

from dulcet.errors import ModelError

REPOSITORY = "facebook/audiobox-aesthetics"
REVISION = "9b1dd8e5df9af7216e836a98974fe3b82c56ded6"
FILE = "model.safetensors"
SHA256 = "a5a3c2412649cc2384ec525ffd5180ce6c4778f43bed6108e0a1303de04d014e"
FOLDER_VARIABLE = "DULCET_WAVLM"
_ADDRESS = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE}"


def find_weights() -> Path:
    """The checked weights file. It is downloaded only if no folder is named and none is cached.

    Raises:
        ModelError: The file is missing, cannot be downloaded, or is not the published one.
    """
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser() / FILE
        if not _is_intact(path):
            raise ModelError(
                f"{path} (from {FOLDER_VARIABLE}) is missing or damaged: save {_ADDRESS} there"
            )
        return path
    # The client reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str) and _is_intact(Path(cached)):
        return Path(cached)
    path = _download(replace=isinstance(cached, str))
    if not _is_intact(path):
        raise ModelError(f"{path}: the download is not the published file: try again")
    return path


def _download(*, replace: bool) -> Path:
    from huggingface_hub import hf_hub_download

    logging.getLogger(__name__).info("Downloading WavLM from %s, once (415 MB).", REPOSITORY)
    try:
        return Path(
            hf_hub_download(
                REPOSITORY, FILE, revision=REVISION, force_download=replace, token=False
            )
        )
    except Exception as error:  # The client's errors, and its HTTP library's, share no other base.
        raise ModelError(
            f"cannot download WavLM's weights ({type(error).__name__}): check the connection and "
            f"the free disk space, or save {_ADDRESS} in a folder and set {FOLDER_VARIABLE} to it"
        ) from error


def _is_intact(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == SHA256
    except OSError:
        return False
