"""The shortcut must agree with `websockets` on where frames begin, however reads are cut."""

import random

import pytest
from websockets.frames import Frame, Opcode

from dulcet.server.shortcut import FrameReader

LIMIT = 1000


def some_frame(chance):
    opcode = chance.choice([Opcode.BINARY, Opcode.BINARY, Opcode.TEXT, Opcode.PING, Opcode.CONT])
    size = chance.choice([0, 5, 125] if opcode is Opcode.PING else [0, 125, 126, 1000, 1001, 2**16])
    data = chance.choice([b"a", b"\x82"]) * size
    return Frame(opcode, data, fin=opcode is Opcode.PING or chance.random() < 0.9)


@pytest.mark.parametrize("seed", range(20))
def test_each_frame_is_either_unmasked_whole_or_passed_on_whole(seed):
    chance = random.Random(seed)
    frames = [some_frame(chance) for _ in range(200)]
    wires = [frame.serialize(mask=True) for frame in frames]
    reader, passed_on, taken = FrameReader(LIMIT), bytearray(), {}
    for number in range(0, len(wires), 2):
        pair = wires[number] + wires[number + 1]
        cut = chance.choice([0, 0, 1, 3, 9, len(wires[number]), chance.randrange(len(pair))])
        for data in filter(None, (pair[:cut], pair[cut:])):
            messages, rest = reader.simple_messages(data)
            taken.setdefault(len(passed_on), []).extend(messages)
            reader.pass_over(rest)
            passed_on += rest
    assert sum(map(len, taken.values())) > 5
    position = 0
    for frame, wire in zip(frames, wires, strict=True):
        if taken.get(position):
            assert frame.fin and len(frame.data) <= LIMIT
            expected = {Opcode.TEXT: bytes.decode, Opcode.BINARY: bytes}[frame.opcode](frame.data)
            assert taken[position].pop(0) == expected
        else:
            assert passed_on[position : position + len(wire)] == wire
            position += len(wire)
    assert position == len(passed_on)


def test_an_unmasked_frame_is_left_for_websockets_to_refuse():
    wire = Frame(Opcode.BINARY, bytes(20)).serialize(mask=False)
    assert FrameReader(LIMIT).simple_messages(wire) == ([], wire)
