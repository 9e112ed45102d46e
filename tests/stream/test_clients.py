"""The asyncio and browser clients, and the examples as a user runs them."""

import asyncio
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import soundfile

from dulcet.errors import DulcetError
from dulcet.protocols.adapter import Credentials
from dulcet.server.limits import Limits
from dulcet.stream.client import connect
from dulcet.stream.scorer import SAMPLE_FILE
from tests.browsers import PATIENCE_MS, chromium
from tests.conftest import ROOT
from tests.protocols.switchboard import switchboard
from tests.servers import serving
from tests.signals import scores, speech, timeless
from tests.stream.faulty_servers import FROM_A_NEWER_SERVER, scripted, silent

EXAMPLES = ROOT / "examples"


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, SAMPLE_FILE, *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return [float(line.split()[-1]) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def percentiles(native):
    found = [score.running.percentile for score in scores(native.score_file(SAMPLE_FILE))]
    assert found
    return pytest.approx(found, abs=1)


def test_every_example_is_under_forty_lines():
    lengths = [len(file.read_text().splitlines()) for file in EXAMPLES.glob("*.*")]
    assert 0 < max(lengths) < 40


def test_the_asyncio_example_prints_the_files_scores(native, percentiles, monkeypatch):
    monkeypatch.setenv("DULCET_SEND_TOKEN", "send")
    with switchboard(native, Credentials("all", "send")) as board:
        assert run_example("asyncio_client.py", board.url) == percentiles


def test_the_pipecat_example_prints_the_files_scores(percentiles):
    assert run_example("pipecat_pipeline.py") == percentiles


def test_a_client_outlasts_the_idle_limit_between_turns(native, monkeypatch):
    monkeypatch.setattr("dulcet.stream.client._KEEPALIVE_SECONDS", 0.1)
    turn = (speech()[: 4 * 16000] * 32768).astype(np.int16)

    async def talk(url):
        async with connect(url, sample_rate=16000) as stream:
            await asyncio.sleep(2.5)
            await stream.send(turn)
            await stream.end()
            return [event async for event in stream]

    with switchboard(native, limits=Limits(idle_seconds=2)) as board:
        events = asyncio.run(talk(board.url))
    with native.session(16000) as session:
        expected = scores(session.feed(turn) + session.finish())
    assert timeless(scores(events)) == timeless(expected) != []


@pytest.mark.parametrize(
    ("samples", "cause"),
    [(np.zeros((80, 2)), "shape"), (np.full(80, 9000.0), "scaled"), (np.zeros(80, int), "int16")],
)
def test_an_array_that_does_not_fit_the_stream_is_refused(native, samples, cause):
    async def send(url):
        async with connect(url, sample_rate=8000) as stream:
            await stream.send(samples)

    with switchboard(native) as board, pytest.raises(DulcetError, match=cause):
        asyncio.run(send(board.url))


def test_the_client_loads_nothing_that_scores():
    heavy = "{'numba', 'onnxruntime', 'av', 'opensmile'}"
    imports = "import sys, dulcet.stream.client, dulcet.stream.background"
    script = f"{imports}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_client_passes_over_what_a_newer_server_adds():
    async def talk(url):
        async with connect(url, sample_rate=8000, team="A & B", store=False) as stream:
            await stream.end()
            return [event async for event in stream]

    with scripted(FROM_A_NEWER_SERVER) as (url, paths):
        skipped, summary = asyncio.run(talk(url))
    assert (skipped.reason, summary.type) == ("singing", "summary")
    assert paths == ["/v1/stream?sample_rate=8000&team=A+%26+B&store=false"]


def test_the_client_gives_up_on_a_server_that_starts_no_stream():
    async def talk(url):
        with pytest.raises(DulcetError) as caught:
            async with connect(url, sample_rate=8000, timeout=0.5):
                pass
        return caught.value.code

    with silent() as no_handshake, scripted([]) as (no_ready, _):
        assert [asyncio.run(talk(url)) for url in (no_handshake, no_ready)] == ["timeout"] * 2


@contextmanager
def site(folder):
    """Another origin, as the example's `python -m http.server` makes one."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://localhost:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def page_with_microphone(folder, faults):
    soundfile.write(folder / "voice.wav", speech(48000), 48000)
    fake = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream")
    with chromium(*fake, f"--use-file-for-fake-audio-capture={folder / 'voice.wav'}") as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        yield page


def test_the_browser_example_scores_a_microphone_from_another_origin_or_says_why_not(tmp_path):
    example, faults = (EXAMPLES / "browser.html").read_text(), []
    with (
        site(tmp_path) as origin,
        serving("--model", "native", "--allow-origin", origin) as server,
        page_with_microphone(tmp_path, faults) as page,
    ):
        (tmp_path / "index.html").write_text(example.replace("http://127.0.0.1:8765", server.http))
        page.goto(origin)
        page.get_by_role("button", name="Start").click()
        page.get_by_text(re.compile(r"Percentile so far: \d+$")).wait_for()
        page.get_by_role("button", name="Stop").click()
        page.get_by_role("button", name="Start").wait_for()
        assert page.inner_text("output").startswith("Percentile")

        not_allowed = origin.replace("localhost", "127.0.0.1")
        page.goto(not_allowed)
        page.get_by_role("button", name="Start").click()
        page.get_by_text(f"--allow-origin {not_allowed}").wait_for()
    assert faults == []


_LISTEN = """async (options) => {
  const { scoreMicrophone } = await import("/dulcet.js");
  window.events = [];
  const onEvent = (event) => events.push(event);
  const onClose = (error) => (window.ending = error?.code ?? "well");
  try {
    window.mic = await scoreMicrophone({ ...options, onEvent, onClose });
  } catch (error) {
    return error.code || error.name;
  }
}"""


def test_a_copy_of_the_browser_client_sends_a_token_and_names_each_ending(native, tmp_path):
    faults = []
    with (
        site(ROOT / "dulcet" / "stream" / "browser") as origin,
        page_with_microphone(tmp_path, faults) as page,
    ):
        page.goto(origin)
        with switchboard(native, Credentials("all", "send")) as board:
            options = {"url": board.url, "speaker": "Ada & Bo", "token": "send"}
            assert page.evaluate(_LISTEN, options | {"token": "wrong"}) == "refused"
            absent = {"audio": {"deviceId": {"exact": "no such device"}}}
            assert page.evaluate(_LISTEN, options | absent) == "OverconstrainedError"
            assert page.evaluate(_LISTEN, options) is None
            page.wait_for_function("events.some((event) => event.type === 'score')")
            page.evaluate("mic.stop()")
            page.wait_for_function("window.ending === 'well'")
            events = page.evaluate("events")
            assert page.evaluate(_LISTEN, options) is None
            board.shut_down()
            page.wait_for_function("window.ending === 'shutting_down'")

    assert (events[0]["type"], events[-1]["type"], faults) == ("ready", "summary", [])
    assert board.ended[0].speaker == "Ada & Bo"
    # A wrong rate or byte order would show in the pitch.
    expected = [score.cues.pitch_hz for score in scores(native.score_file(SAMPLE_FILE))]
    heard = next(event["cues"]["pitch_hz"] for event in events if event["type"] == "score")
    assert any(heard == pytest.approx(pitch, rel=0.03) for pitch in expected)
