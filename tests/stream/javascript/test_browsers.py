"""The packed package in Chromium and Firefox, on an https page and through the shipped proxy."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
import soundfile

from tests.browsers import chromium, firefox
from tests.signals import scores, speech
from tests.sound_server import sound_server
from tests.stream.faulty_servers import READY, frozen, silent
from tests.stream.javascript.conftest import SEND_TOKEN

CHROMIUM_FLAGS = [
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
    "--ignore-certificate-errors",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
FIREFOX_PREFERENCES = {
    "media.navigator.permission.disabled": True,
    "media.navigator.streams.fake": True,
    "media.peerconnection.ice.loopback": True,
    "media.peerconnection.ice.obfuscate_host_addresses": False,
}


@contextmanager
def open_page(browser):
    if browser == "firefox":
        # Firefox runs no audio graph without a sound device.
        with sound_server() as pulse, firefox(FIREFOX_PREFERENCES, pulse.env) as page:
            yield page
    else:
        with chromium(*CHROMIUM_FLAGS) as made:
            yield made.new_page()


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_each_source_of_audio_and_each_ending(name, project, site, proxy, native):
    """One test, because starting a browser costs more than all that is done in it."""
    shutil.copy(Path(__file__).with_name("scenes.js"), project)
    soundfile.write(project / "voice.wav", speech(48000)[: 8 * 48000], 48000)
    expected = scores(native.score_file(project / "voice.wav"))
    server = {"url": proxy, "token": SEND_TOKEN}

    with open_page(name) as page, silent() as never_starts, frozen(READY) as never_ends:

        def play(scene, **options):
            script = f"async (options) => (await import('{site}/scenes.js')).{scene}(options)"
            return page.evaluate(script, options)

        page.goto(site)
        microphone = play("microphone", **server)
        refused = play("microphone", url=proxy, token="wrong")
        unanswered = play("microphone", url=never_starts, connectTimeoutMs=3000)
        stalled = play("microphone", url=never_ends, stopTimeoutMs=200)
        tracks = play("tracks", **server)
        uploaded = play("file", **server)
        [served] = play("servedCopy", **server)

    processing = {"echoCancellation": True, "autoGainControl": False, "noiseSuppression": False}
    assert microphone["asked"] == processing
    assert (microphone["types"][0], microphone["types"][-1]) == ("ready", "summary")
    endings = [
        (each["ending"], each["state"]) for each in (microphone, refused, unanswered, stalled)
    ]
    assert endings == [(code, "ended") for code in ("well", "refused", "timeout", "timeout")]

    assert (tracks["states"], tracks["endings"]) == (["live"] * 2, ["well"] * 3)
    assert [event["type"] for event in tracks["paused"]] == ["ready", "summary"]
    for events in (tracks["played"], tracks["received"]):
        # A wrong rate or byte order would show in the pitch.
        pitch = next(event["cues"]["pitch_hz"] for event in events if event["type"] == "score")
        assert any(pitch == pytest.approx(score.cues.pitch_hz, rel=0.05) for score in expected)

    likabilities = [event["likability"] for event in uploaded if event["type"] == "score"]
    assert likabilities == [score.likability for score in expected]
    assert served["type"] == "summary"
