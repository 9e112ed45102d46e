"""Live scoring of how likable and attractive a voice sounds."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dulcet.errors import DulcetError
    from dulcet.features.cues import Cues
    from dulcet.listening.calibration import Calibration
    from dulcet.models.profile import Profile
    from dulcet.stream.events import (
        Error,
        Event,
        Ready,
        Running,
        Score,
        Skipped,
        SpeechStart,
        Summary,
    )
    from dulcet.stream.files import AudioWarning
    from dulcet.stream.scorer import Scorer
    from dulcet.stream.session import Session

__all__ = [
    "AudioWarning",
    "Calibration",
    "Cues",
    "DulcetError",
    "Error",
    "Event",
    "Profile",
    "Ready",
    "Running",
    "Score",
    "Scorer",
    "Session",
    "Skipped",
    "SpeechStart",
    "Summary",
]

# ONNX Runtime reads this once, as it is imported. Left alone, it reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

# Loaded on first use, so that `dulcet --help` does not wait for numba.
_MODULES = {
    "AudioWarning": "dulcet.stream.files",
    "Calibration": "dulcet.listening.calibration",
    "Cues": "dulcet.features.cues",
    "DulcetError": "dulcet.errors",
    "Profile": "dulcet.models.profile",
    "Scorer": "dulcet.stream.scorer",
    "Session": "dulcet.stream.session",
    "Error": "dulcet.stream.events",
    "Event": "dulcet.stream.events",
    "Ready": "dulcet.stream.events",
    "Running": "dulcet.stream.events",
    "Score": "dulcet.stream.events",
    "Skipped": "dulcet.stream.events",
    "SpeechStart": "dulcet.stream.events",
    "Summary": "dulcet.stream.events",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dulcet' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
