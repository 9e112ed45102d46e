import json
import socket
import time

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from dulcet.cli.commands.replay import command
from dulcet.cli.main import main
from dulcet.protocols.adapter import Credentials
from dulcet.protocols.registry import ADAPTERS
from dulcet.stream.scorer import SAMPLE_FILE
from tests.protocols.switchboard import switchboard
from tests.signals import scores, speech


def replay(*arguments, env=None):
    return CliRunner().invoke(main, ["replay", *map(str, arguments)], env=env)


@pytest.fixture
def stereo(tmp_path):
    voice = speech(44100)[: 6 * 44100]
    soundfile.write(tmp_path / "call.wav", np.column_stack([0 * voice, voice]), 44100)
    return tmp_path / "call.wav"


def test_every_protocol_can_be_replayed():
    [option] = [each for each in command.params if each.name == "platform"]
    assert set(option.type.choices) == {kind.name for kind in ADAPTERS}


def test_a_sender_with_only_the_send_token_plays_one_channel_as_twilio(native, stereo):
    with switchboard(native, Credentials("all", "send")) as board:
        result = replay(
            *(stereo, "--as", "twilio", "--channel", 1, "--customer", SAMPLE_FILE),
            *("--url", board.url.replace("ws", "http"), "--speed", "inf"),
            env={"DULCET_SEND_TOKEN": "send"},
        )
    assert (result.exit_code, result.stdout) == (0, "")
    assert board.ended[0].speaker == "call"
    assert 0 < max(score.end for score in scores(board.events)) < 6.5


def test_by_default_no_frame_is_sent_before_its_time(native, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(8000), 8000)
    with switchboard(native) as board:
        started = time.monotonic()
        result = replay(tmp_path / "quiet.wav", "--as", "stream", "--url", board.url)
        assert time.monotonic() - started >= 0.97
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["ready", "summary"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "which channel is the agent"),
        (["--channel", 2], "no channel 2"),
        (["--channel", 1, "--customer", "missing.wav"], "missing.wav"),
        (["--channel", 1, "--url", "localhost?token=hush"], "must look like"),
        (["--channel", 1, "--url", "ws://?token=hush"], "must look like"),
        (["--channel", 1], "cannot connect"),
    ],
)
def test_bad_input_gets_one_line_without_secrets(stereo, arguments, cause):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        url = f"ws://127.0.0.1:{not_listening.getsockname()[1]}?token=hush"
        result = replay(stereo, "--as", "telnyx", "--url", url, *arguments)
    assert result.exit_code == 1
    assert cause in result.stderr.splitlines()[-1]
    assert "hush" not in result.output
