"""The `wavlm` set against the publisher's PyTorch code, and where its weights come from."""

import hashlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from dulcet.engine.feature_session import FeatureSession
from dulcet.errors import ModelError
from dulcet.features import wavlm
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.features.wavlm import conversion, encoder, weights
from dulcet.stream.scorer import SAMPLE_FILE

REFERENCE = np.load(Path(__file__).with_name("wavlm_reference.npz"))
SPEECH, RATE = soundfile.read(SAMPLE_FILE, dtype="float32")
BUILDER = Path(__file__).parents[2] / "scripts" / "make_wavlm_graphs.py"


def clip(start, seconds, rate):
    return soxr.resample(SPEECH, RATE, rate)[round(start * rate) :][: round(seconds * rate)]


def worst_error():
    """The largest RMS error of a layer's means or SDs, over their spread between the clips."""
    expected = REFERENCE["features"].astype(np.float32)
    found = [wavlm.wavlm_features(clip(*each), int(each[2])) for each in REFERENCE["clips"]]
    errors = np.square(found - expected).reshape(len(expected), 6, -1).mean(axis=2)
    return np.sqrt(errors / expected.var(axis=0).reshape(6, -1).mean(axis=1)).max()


def test_the_features_stay_close_to_the_publishers():
    assert worst_error() < 0.22


def test_without_rounding_to_integers_the_conversion_is_exact(monkeypatch, tmp_path):
    monkeypatch.setattr(conversion, "_integers", conversion._floats)
    for file, content in runpy.run_path(BUILDER)["build"]().items():
        (tmp_path / file).write_bytes(content)
    monkeypatch.setattr(encoder, "GRAPH_FOLDER", tmp_path)
    exact = encoder.Encoder(conversion.convert(weights.find_weights()))
    monkeypatch.setattr(wavlm, "_encoder", lambda: exact)
    assert worst_error() < 0.01


def test_the_committed_graphs_are_what_their_script_builds():
    for file, content in runpy.run_path(BUILDER)["build"]().items():
        assert (encoder.GRAPH_FOLDER / file).read_bytes() == content


def test_the_level_does_not_matter_and_silence_is_finite():
    samples = clip(1, 1, 8000)
    loud, quiet = (wavlm.wavlm_features(samples * gain, 8000) for gain in (1, 1 / 256))
    np.testing.assert_array_equal(loud, quiet)
    assert np.isfinite(wavlm.wavlm_features(0 * samples, 8000)).all()


def test_chunking_does_not_matter():
    extractor, samples = Extractor(FeaturePlan.parse("wavlm")), clip(0, 4, 8000)

    def features(size):
        session = FeatureSession(extractor, 8000)
        chunks = np.split(samples, range(size, len(samples), size))
        events = [event for chunk in chunks for event in session.feed(chunk)] + session.finish()
        return np.array([event.features for event in events if event.type == "utterance"])

    whole = features(len(samples))
    assert whole.shape[1] == len(set(wavlm.NAMES)) == 4608
    np.testing.assert_array_equal(features(161), whole)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_gives_the_same_features():
    samples = clip(1, 1, 8000)
    expected = wavlm.wavlm_features(samples, 8000)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(wavlm.wavlm_features, (samples, 8000)), expected)


def test_a_local_folder_serves_and_a_damaged_one_is_named(monkeypatch, tmp_path):
    published, local = weights.find_weights(), tmp_path / weights.FILE
    monkeypatch.setenv(weights.FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(ModelError, match="missing or damaged"):
        weights.find_weights()
    local.write_bytes(b"half a download")
    with pytest.raises(ModelError, match="missing or damaged"):
        weights.find_weights()
    local.unlink()
    local.symlink_to(published)
    assert weights.find_weights() == local


class Hub(BaseHTTPRequestHandler):
    """Serves `server.content` at every address, as Hugging Face serves a file."""

    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers))
        self.send_response(200 if self.server.content else 404)
        self.send_header("X-Repo-Commit", weights.REVISION)
        self.send_header("ETag", hashlib.sha256(self.server.content).hexdigest())
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    """A stand-in for Hugging Face, whose `find()` looks for the weights in a new process."""
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.content = [], b"weights"
    program = (
        "from dulcet.features.wavlm import weights;"
        f"weights.SHA256 = {hashlib.sha256(b'weights').hexdigest()!r};"
        "print(weights.find_weights())"
    )
    ours = ("HF_", weights.FOLDER_VARIABLE)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    environment |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path),
        "HF_TOKEN": "hf_private",
    }
    server.find = lambda: subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_the_weights_are_fetched_once_and_again_only_if_damaged(hub):
    cached = Path(hub.find().stdout.strip())
    assert cached.read_bytes() == b"weights"
    for path, headers in hub.requests:
        assert path == f"/{weights.REPOSITORY}/resolve/{weights.REVISION}/{weights.FILE}"
        assert "Authorization" not in headers
    hub.requests.clear()
    assert hub.find().returncode == 0
    assert not hub.requests
    cached.write_bytes(b"damaged")
    assert hub.find().returncode == 0
    assert cached.read_bytes() == b"weights"


@pytest.mark.parametrize(
    ("content", "message"), [(b"other", "not the published file"), (b"", "set DULCET_WAVLM")]
)
def test_a_failed_download_says_why(hub, content, message):
    hub.content = content
    assert message in hub.find().stderr.splitlines()[-1]
