"""The seam between a wire protocol and the server: messages in, actions out."""

import base64
import hmac
import math
import os
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

import msgspec

from dulcet.engine.events import Event
from dulcet.errors import DulcetError, ProtocolError
from dulcet.models.profile import Profile

MAX_NAME_LENGTH = 200
JSON_ERRORS = msgspec.DecodeError, RecursionError, UnicodeError
_URL_SCHEMES = ("wss://", "ws://", "https://", "http://")

_Parsed = TypeVar("_Parsed")


@dataclass(frozen=True)
class Handshake:
    """A websocket's opening request.

    Attributes:
        target: Path and query, as sent.
        headers: By lower-case name.
        signed_in: The server has vouched for the peer by other means, such as a cookie.
    """

    target: str = ""
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    subprotocols: tuple[str, ...] = ()
    signed_in: bool = False

    def secrets(self) -> list[str]:
        """What the peer offers as a token: Bearer, Basic's password, or the query's `token`."""
        scheme, _, value = self.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            try:
                value = base64.b64decode(value).decode(errors="replace").partition(":")[2]
            except ValueError:
                value = ""
        return [secret for secret in (value, self.query.get("token")) if secret]


@dataclass(frozen=True)
class Credentials:
    """The secrets that let a peer send audio. With no `token`, every peer may.

    Attributes:
        token: Sends audio and reads everything.
        send_token: Only sends audio.
        twilio_auth_token: If set, Twilio's endpoint needs a signature made with it.
        public_url: The server's address as Twilio is told it, which Twilio signs.
        audiohook_secret: If set, Genesys's endpoint needs a signature made with it.
    """

    token: str | None = field(default=None, repr=False)
    send_token: str | None = field(default=None, repr=False)
    twilio_auth_token: str | None = field(default=None, repr=False)
    public_url: str | None = None
    audiohook_secret: bytes | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls, *, serving: bool = True) -> Self:
        """Read each field from `DULCET_<FIELD>`. Raises `DulcetError` if they do not fit.

        A sender, which is not `serving`, may hold the send token alone.
        """

        def read(name: str) -> str | None:
            return os.environ.get(f"DULCET_{name}", "").strip() or None

        if serving and read("SEND_TOKEN") and not read("TOKEN"):
            raise DulcetError("DULCET_SEND_TOKEN protects nothing unless DULCET_TOKEN is set too")
        public_url = read("PUBLIC_URL") or ""
        if read("TWILIO_AUTH_TOKEN") and not public_url.startswith(_URL_SCHEMES):
            raise DulcetError(
                "DULCET_TWILIO_AUTH_TOKEN needs DULCET_PUBLIC_URL, such as wss://dulcet.example.com"
            )
        try:
            audiohook_secret = base64.b64decode(read("AUDIOHOOK_SECRET") or "", validate=True)
        except ValueError:
            raise DulcetError("DULCET_AUDIOHOOK_SECRET must be base64, as in Genesys") from None
        return cls(
            token=read("TOKEN"),
            send_token=read("SEND_TOKEN"),
            twilio_auth_token=read("TWILIO_AUTH_TOKEN"),
            public_url=public_url or None,
            audiohook_secret=audiohook_secret or None,
        )

    @property
    def sender_token(self) -> str | None:
        """The least powerful token that sends audio."""
        return self.send_token or self.token

    def may_send(self, offered: Iterable[str]) -> bool:
        return not self.token or any(
            same_secret(secret, self.token) or same_secret(secret, self.send_token)
            for secret in offered
        )


def same_secret(offered: str, expected: str | None) -> bool:
    """Compare in constant time. Nothing matches a secret that is not set."""
    return bool(expected) and hmac.compare_digest(offered.encode(), (expected or "").encode())


@dataclass(frozen=True, kw_only=True)
class Labels:
    """What a sender says about a call. With `store` false, it stays out of history and alerts."""

    speaker: str | None = None
    call: str | None = None
    team: str | None = None
    store: bool = True

    def __post_init__(self) -> None:
        for name in (self.speaker, self.call, self.team):
            if name and (len(name) > MAX_NAME_LENGTH or "\0" in name):
                raise ProtocolError(f"a name has up to {MAX_NAME_LENGTH} characters and no NUL")


@dataclass(frozen=True)
class Open(Labels):
    """Start the session. Audio, as `bytes`, may follow."""

    sample_rate: int
    encoding: str = "pcm_s16le"
    channels: int = 1
    channel: int | None = None
    end_silence_ms: int | None = None
    talkers: int | None = None


@dataclass(frozen=True)
class Decline:
    """Count the call as refused, but stay connected until the peer closes."""

    error: ProtocolError


@dataclass(frozen=True)
class Flush:
    """End the current utterance."""


@dataclass(frozen=True)
class Skip:
    """Audio is missing: end the current utterance and move the clock on."""

    seconds: float


@dataclass(frozen=True)
class SetListeners:
    """Score for these profiles from here on."""

    profiles: tuple[Profile, ...]


@dataclass(frozen=True)
class Send:
    """Answer the peer now, ahead of any audio that is waiting."""

    text: str


@dataclass(frozen=True)
class End:
    """Finish the session and close."""


Action = Open | Decline | bytes | Flush | Skip | SetListeners | Send | End


class Media(NamedTuple):
    """What a run of messages held, and how many of them had audio to be scored."""

    pieces: list[bytes | Skip]
    scored_messages: int


class Adapter:
    """One connection's protocol state. Any method may raise `ProtocolError` to end it.

    The defaults suit a platform that wants nothing sent back.
    """

    name: ClassVar[str]
    """The protocol is served at `/v1/<name>`."""
    subprotocols: ClassVar[tuple[str, ...]] = ()
    token_header: ClassVar[str] = ""
    """The header, if any, in which the platform sends a token."""
    max_unread_seconds = full_max_unread_seconds = 0.7
    """How long a busy worker, and a full one, may leave audio unread that could give no score."""
    may_flush = False
    """Any message may ask for a score at once."""
    idle_seconds = math.inf
    """How long the peer may be silent for now, where that is less than the server's limit."""
    awaits_goodbye = False
    """The peer has been told of an error and will answer, so `receive` should still get it."""

    def __init__(self, handshake: Handshake, credentials: Credentials) -> None:
        self.handshake, self.credentials = handshake, credentials
        self.labels = Labels()
        """As much as is known so far, by which a refused call is reported."""
        with suppress(ProtocolError):
            self.labels = parse_query(handshake.query, Labels)

    def authorised(self) -> bool:
        """Whether to accept the handshake."""
        offered = [*self.handshake.secrets(), self.handshake.headers.get(self.token_header, "")]
        return self.handshake.signed_in or self.credentials.may_send(offered)

    @property
    def is_trusted(self) -> bool:
        """Whether a peer that was let in has shown its credentials by now."""
        return True

    def start(self) -> Iterable[Action]:
        """What to do before the first message."""
        return ()

    def receive(self, message: str | bytes) -> Iterable[Action]:
        """What one message asks for."""
        raise NotImplementedError

    def take_media(self, messages: deque[str | bytes]) -> Media:
        """Take the leading messages that hold only audio, if that is quicker than `receive`."""
        return Media([], 0)

    def remaining(self) -> Iterable[bytes | Skip]:
        """Audio still held when the stream ends."""
        return ()

    def report(self, event: Event) -> str | None:
        """The message, if any, that tells the peer of an event. `error` events come here too."""
        return None

    def farewell(self) -> str | None:
        """The message, if any, to send last of all."""
        return None


def parse_json(message: str | bytes, decoder: "msgspec.json.Decoder[_Parsed]") -> _Parsed:
    """Decode a control message, or raise `ProtocolError` with the cause."""
    try:
        return decoder.decode(message)
    except JSON_ERRORS as error:
        raise ProtocolError(f"bad message: {str(error)[:200]}") from error


def parse_query(query: Mapping[str, Any], kind: type[_Parsed]) -> _Parsed:
    """Convert named settings to the dataclass `kind`, ignoring those it does not have."""
    try:
        return msgspec.convert(dict(query), kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ProtocolError(f"bad setting: {str(error)[:200]}", code="bad_format") from error
