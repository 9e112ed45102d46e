"""The practice page and its routes."""

import pytest
from playwright.sync_api import expect

from dulcet.monitor.web.practice import MAX_TAKES
from dulcet.protocols.adapter import Credentials
from tests.browsers import PATIENCE_MS, PHONE, chromium, visit
from tests.coach import takes
from tests.features.test_aligned import FIRST_WORDS, first_sentences
from tests.monitor.desk import Reader, monitored
from tests.signals import speech

expect.set_options(timeout=PATIENCE_MS)
MARKUP = "<img src=x onerror=window.hacked=1>"


@pytest.fixture
def open_page(tmp_path):
    """In a browser whose microphone plays the bundled sample."""
    file, faults = tmp_path / "speech.wav", []
    file.write_bytes(takes.wav(speech(48000), 48000))
    fakes = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with chromium(*fakes, f"--use-file-for-fake-audio-capture={file}") as browser:
        yield lambda desk, **options: visit(browser, f"{desk.http}/#practice", faults, **options)
    assert faults == []


def upload(page, name, content):
    file = {"name": name, "mimeType": "audio/wav", "buffer": content}
    page.get_by_label("Recordings").set_input_files(file)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def test_each_take_has_its_own_advice_and_none_reaches_the_monitor(desk, open_page):
    page = open_page(desk, **PHONE)
    first, second = page.locator(".take").first, page.locator(".take").nth(1)
    upload(page, f"{MARKUP}.wav", takes.wav(takes.rushed(speech())))
    expect(first.locator("li")).to_contain_text("Rushing")
    expect(first.locator("h2")).to_contain_text(MARKUP)

    page.get_by_label("Script").fill(f"{FIRST_WORDS} <b>")
    upload(page, "second.wav", takes.wav(first_sentences()))
    expect(second).to_contain_text("Nothing to fix")
    expect(second.locator(".script-words")).to_contain_text("<b>")
    expect(second).not_to_contain_text("Rushing")
    expect(page.locator(".between")).to_contain_text("Keep take 2")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]

    press(first, "Listen")
    start = float(first.locator("li").get_attribute("data-start"))
    assert first.locator("audio").evaluate("audio => audio.currentTime") >= start - 0.01
    press(first, "Remove")
    expect(page.locator(".take")).to_have_count(1)
    expect(page.get_by_text("Rushing")).to_have_count(0)

    page.get_by_label("Script").fill("")
    press(page, "Record")
    page.wait_for_function("() => document.querySelector('meter').value > -40")
    expect(page.locator(".level")).not_to_contain_text("0:00")
    press(page, "Stop")
    expect(second).to_contain_text("Loudness")

    assert desk.frame()["changed"] == [] and desk.rows("scores") == desk.rows("calls") == []


def test_trouble_is_explained_and_a_take_outlasts_the_server(native, tmp_path, open_page):
    with monitored(native, tmp_path) as desk:
        page = open_page(desk)
        page.evaluate("""() => { navigator.mediaDevices.getUserMedia = async () => {
            throw new DOMException("Could not start audio source", "NotReadableError") } }""")
        press(page, "Record")
        expect(page.locator(".practice")).to_contain_text("in use by another program")
    upload(page, "take.wav", takes.wav(first_sentences()))
    expect(page.locator(".waiting-takes")).to_contain_text("cannot be reached")
    with monitored(native, tmp_path, port=int(desk.http.rpartition(":")[2])):
        press(page, "Send again")
        expect(page.locator(".take")).to_contain_text("Nothing to fix")
        upload(page, "notes.wav", b"no audio")
        expect(page.locator(".waiting-takes")).to_contain_text("notes.wav: not readable")


def test_the_routes_need_the_token_and_refuse_what_is_not_a_take(native, tmp_path):
    with monitored(native, tmp_path, credentials=Credentials("reads")) as desk:
        path, audio = "/api/practice/take", takes.wav(first_sentences())
        assert Reader(desk.http).request("POST", path, content=audio).status_code == 401
        refusal = desk.request("POST", path, content=audio, params={"script": "?"})
        assert refusal.is_client_error and refusal.json()["code"] == "bad_script"
        take = desk.request("POST", path, content=audio, params={"speaker": "Ada"}).json()
        assert desk.rows("scores") == []
        for results in ({}, [take] * (MAX_TAKES + 1), [take | {"measures": {"pitch_hz": -1}}]):
            assert desk.request("POST", "/api/practice/report", json=results).status_code == 400
