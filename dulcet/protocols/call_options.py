"""What a phone system is told to say about a call, in the URL or in its own parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from dulcet.errors import ProtocolError

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class CallOptions:
    """Which voice to score, and under what names.

    Attributes:
        track: The agent's: `inbound` is spoken into the call leg, `outbound` is played to it.
    """

    speaker: str | int | None = None
    call: str | int | None = None
    track: Literal["inbound", "outbound"] = "outbound"

    def names(self, platform_call: str | None) -> dict[str, Any]:
        """The `speaker` and `call` of an `Open`."""
        return {
            "speaker": None if self.speaker is None else str(self.speaker),
            "call": platform_call if self.call is None else str(self.call),
        }


def no_agent_track(reason: str) -> ProtocolError:
    """The refusal of a stream whose scores could be somebody else's."""
    return ProtocolError(reason, code="no_agent_track")


def look_up_codec(codecs: Mapping[str, _Value], name: str | None) -> _Value:
    """The entry for the platform's name of a codec, or a refusal that lists those that work."""
    if name is None or name not in codecs:
        raise ProtocolError(f"the codec must be one of {', '.join(codecs)}", code="bad_format")
    return codecs[name]
