"""The system's Chromium for tests, through Playwright, and its Firefox, through WebDriver BiDi.

Playwright holds this thread's event loop while a browser is open, so `asyncio.run` and a second
browser must wait until it has closed. That is why no browser outlives its test.
"""

import itertools
import json
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

from tests.conftest import unavailable
from tests.servers import wait_for

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
# The limit only stops a hang.
PATIENCE_MS = 60_000


@contextmanager
def chromium(*flags):
    """A headless browser with these further flags, such as a fake microphone's."""
    if not (program := shutil.which("chromium")):
        unavailable("chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=[*FLAGS, *flags])) as made,
    ):
        yield made


@pytest.fixture
def browser():
    with chromium() as made:
        yield made


def visit(browser, link, faults, **options):
    """Open `link` in a new page, and add its script errors and foreign requests to `faults`."""
    page = browser.new_page(**options)
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: faults.append(error))
    origin = urlsplit(link).netloc
    page.on("request", lambda request: origin in request.url or faults.append(request.url))
    page.goto(link)
    return page


@contextmanager
def firefox(preferences, env=None):
    """A page in a headless Firefox that trusts any certificate. Playwright needs its own build."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("firefox is not installed")
    # With no DNS it reaches loopback alone, whatever it would like to update.
    preferences = {"network.dns.disabled": True, **preferences}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{key}", {json.dumps(value)});' for key, value in preferences.items())
        Path(profile, "user.js").write_text("\n".join(lines))
        command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
        process = subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            announced = Path(profile, "WebDriverBiDiServer.json")
            address = json.loads(wait_for(lambda: announced.exists() and announced.read_text()))
            url = f"ws://127.0.0.1:{address['ws_port']}/session"
            with connect(url, open_timeout=PATIENCE_MS / 1000, ping_interval=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
            process.wait()


class FirefoxPage:
    """`goto` and `evaluate`, as on a Playwright page."""

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._ask("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})
        self._tab = self._ask("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, function, argument=None):
        call = f"Promise.resolve(({function})({json.dumps(argument)}))"
        outcome = self._ask(
            "script.evaluate",
            expression=f"{call}.then((value) => JSON.stringify(value ?? null))",
            target={"context": self._tab},
            awaitPromise=True,
            userActivation=True,
        )
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return json.loads(outcome["result"]["value"])

    def _ask(self, method, **parameters):
        self._socket.send(
            json.dumps({"id": next(self._ids), "method": method, "params": parameters})
        )
        reply = json.loads(self._socket.recv(3 * PATIENCE_MS / 1000))
        assert reply["type"] == "success", reply
        return reply["result"]
