"""Joins a call's two tracks, which come as separate messages, into one stream of two channels."""

import numpy as np

from dulcet.audio.decoding import SAMPLE_BYTES
from dulcet.protocols.adapter import Media, Skip
from dulcet.stream.decoding import encode

# A platform may send nothing for a silent track. This much of the other one alone shows that.
_WAIT_SECONDS = 1


class TrackPair:
    """The agent is channel 0, and is never held back or cut. Positions count each track's bytes.

    Only the customer's timing matters, so their late audio is played late until it can catch up.
    """

    def __init__(self, sample_rate: int, encoding: str) -> None:
        self._width = SAMPLE_BYTES[encoding]
        self._bytes_per_second = sample_rate * self._width
        self._wait = _WAIT_SECONDS * self._bytes_per_second
        self._silence = encode(np.zeros(1, np.float32), encoding)
        self._customer, self._half_sample = bytearray(), b""
        self._position = self._agent_end = self._customer_start = 0
        # What is ready: whole pieces, and after them the same length of each channel.
        self._pieces: list[bytes | Skip] = []
        self._agent_frames: list[bytes] = []
        self._customer_frames: list[bytes | bytearray] = []
        self._frames = 0

    def add_agent(self, piece: bytes | Skip, frames: int = 1) -> None:
        if isinstance(piece, Skip):
            self._agent_end += self._length(piece)
            if self._agent_end <= self._position:
                self._skip(0)
            self._go_on_without_agent(self._agent_end)
            return
        if self._width > 1:
            piece = self._half_sample + piece
            whole = len(piece) - len(piece) % self._width
            piece, self._half_sample = piece[:whole], piece[whole:]
        self._agent_end += len(piece)
        self._frames += frames - 1
        self._pair_with_customer(piece)

    def add_customer(self, piece: bytes | Skip) -> None:
        if isinstance(piece, Skip):
            self.drain()
            self._customer_start += self._length(piece)
            return
        self._customer += piece[: len(piece) - len(piece) % self._width]
        if len(self._customer) > self._wait:
            self._go_on_without_agent(self._customer_end - self._wait)

    def take(self) -> Media:
        """All that is ready."""
        self._interleave()
        ready, self._pieces, self._frames = Media(self._pieces, self._frames), [], 0
        return ready

    def has_room_for(self, frames: int, size: int) -> bool:
        """Whether the customer's frames may all come before as many of the agent's."""
        is_whole = not (size % self._width or self._half_sample)
        return is_whole and len(self._customer) + frames * size < self._wait

    @property
    def is_agent_silent(self) -> bool:
        return len(self._customer) >= self._wait

    def drain(self) -> None:
        """Stop waiting for the agent."""
        if self._customer:
            self._go_on_without_agent(self._customer_end)

    @property
    def _customer_end(self) -> int:
        return max(self._customer_start, self._position) + len(self._customer)

    def _length(self, gap: Skip) -> int:
        return round(gap.seconds * self._bytes_per_second / self._width) * self._width

    def _go_on_without_agent(self, end: int) -> None:
        while (length := end - self._position) > 0:
            lead = self._customer_start - self._position if self._customer else length
            if lead > 0:
                self._skip(min(lead, length))
            else:
                samples = min(length, len(self._customer)) // self._width
                self._pair_with_customer(self._silence * samples)

    def _skip(self, length: int) -> None:
        self._interleave()
        self._position += length
        self._pieces.append(Skip(length / self._bytes_per_second))

    def _pair_with_customer(self, agent: bytes) -> None:
        customer, length, lead = self._customer, len(agent), self._customer_start - self._position
        if lead < 0 and len(customer) > length:
            dropped = min(-lead, len(customer) - length)
            del customer[:dropped]
            self._customer_start += dropped
        silent = min(lead, length) if lead > 0 else 0
        taken = customer[: length - silent]
        del customer[: length - silent]
        self._customer_start += len(taken)
        self._position += length
        if len(taken) < length:
            taken[:0] = self._silence * (silent // self._width)
            taken += self._silence * ((length - len(taken)) // self._width)
        self._agent_frames.append(agent)
        self._customer_frames.append(taken)

    def _interleave(self) -> None:
        if not self._agent_frames:
            return
        planes = b"".join(self._agent_frames + self._customer_frames)
        agent, customer = np.frombuffer(planes, f"u{self._width}").reshape(2, -1)
        both = np.empty((len(agent), 2), agent.dtype)
        both[:, 0], both[:, 1] = agent, customer
        self._pieces.append(both.tobytes())
        self._frames += len(self._agent_frames) if planes else 0
        self._agent_frames, self._customer_frames = [], []
