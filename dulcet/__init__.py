"""Live scoring of how likable and attractive a voice sounds."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dulcet.errors import DulcetError
    from dulcet.listening.calibration import Calibration
    from dulcet.models.profile import Profile
    from dulcet.stream.scorer import Scorer
    from dulcet.stream.session import Session

__all__ = ["Calibration", "DulcetError", "Profile", "Scorer", "Session"]

# Loaded on first use, so that `dulcet --help` does not wait for numba.
_MODULES = {
    "Calibration": "dulcet.listening.calibration",
    "DulcetError": "dulcet.errors",
    "Profile": "dulcet.models.profile",
    "Scorer": "dulcet.stream.scorer",
    "Session": "dulcet.stream.session",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dulcet' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)
