"""openSMILE functionals, fed while the person speaks.

Everything that relies on the package's undocumented `core.lib` is in this file, and the tests
hold its results equal to `Smile.process_signal`.
"""

import atexit
import importlib.util
import os
import sys
import threading
import time
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from dulcet.errors import ModelError
from dulcet.features.band import Band
from dulcet.features.feature_set import FeatureSet, Meter, Speech
from dulcet.features.kernels import Float32s
from dulcet.features.leveller import Leveller

VERSIONS = {"egemaps": "eGeMAPSv02", "compare": "ComParE_2016"}
_CONFIGS = {"egemaps": "egemaps/v02/eGeMAPSv02.conf", "compare": "compare/ComParE_2016.conf"}
_SOURCE, _SINK = "extsource", "extsink"
_running: dict["SmileStream", threading.Thread] = {}


@cache
def _package_folder() -> Path:
    spec = importlib.util.find_spec("opensmile")
    if spec is None or spec.origin is None:
        raise ModelError(
            "these features need the opensmile package: install it, or use the native model"
        )
    return Path(spec.origin).parent / "core"


@cache
def _binding() -> ModuleType:
    # Importing the package itself would spend a second on pandas, which streaming never uses.
    spec = importlib.util.spec_from_file_location("opensmile_lib", _package_folder() / "lib.py")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except OSError as error:
        raise ModelError(f"openSMILE does not load here ({error}): use the native model") from error
    # The binding calls bytes(path, "ascii"), which fails for an install under a name like José.
    module.__dict__["bytes"] = _for_the_system
    return module


def _for_the_system(text: str, _encoding: str) -> bytes:
    """`text` as the C library's `fopen` expects it."""
    return text.encode("mbcs") if sys.platform == "win32" else os.fsencode(text)


def _new_instance(feature_set: str, sample_rate: int) -> Any:
    shared = _package_folder() / "config" / "shared"
    options = {
        "source": shared / "standard_external_wave_input.conf.inc",
        "sink": shared / "standard_external_data_output_single.conf.inc",
        "sinkLevel": "func",
        "bufferModeRbConf": shared / "BufferModeRb.conf.inc",
        "frameModeFunctionalsConf": shared / "FrameModeFunctionals.conf.inc",
        "sampleRate": sample_rate,
        "nBits": 16,
    }
    instance = _binding().OpenSMILE()
    instance.initialize(str(shared.parent / _CONFIGS[feature_set]), options, loglevel=0)
    return instance


@cache
def feature_names(feature_set: str) -> tuple[str, ...]:
    """openSMILE's own names for the set, in its order."""
    instance = _new_instance(feature_set, 16000)
    count = instance.external_sink_get_num_elements(_SINK)
    names = tuple(instance.external_sink_get_element_name(_SINK, index) for index in range(count))
    instance.free()
    return names


def to_pcm(samples: Float32s) -> bytes:
    """16-bit samples. openSMILE's own cast would wrap +1.0 round to −32768."""
    return np.clip(samples * 32768, -32768, 32767).astype(np.int16).tobytes()


class SmileSet(FeatureSet):
    """One of openSMILE's own configurations."""

    is_slow = True
    licence = (
        "It uses openSMILE's features. openSMILE's licence forbids commercial use of them, and of "
        "models trained on them, without a licence from audEERING."
    )

    def __init__(self, name: str) -> None:
        self.name, self.version = name, VERSIONS[name]

    def names(self) -> tuple[str, ...]:
        return feature_names(self.name)

    def meter(self, band: Band) -> Meter:
        return _SmileMeter(self.name, band.sample_rate)


class _SmileMeter(Meter):
    def __init__(self, feature_set: str, sample_rate: int) -> None:
        self._feature_set, self._sample_rate = feature_set, sample_rate
        self._leveller = Leveller(sample_rate)
        self._pcm = bytearray()
        self._stream: SmileStream | None = None

    def push(self, samples: Float32s) -> None:
        pcm = to_pcm(self._leveller(samples))
        self._pcm += pcm
        if self._stream is not None:
            self._stream.write(pcm)
        elif pcm:
            # Either this is the start, or speech resumed after `measure` had ended the stream.
            self._stream = SmileStream(self._feature_set, self._sample_rate)
            self._stream.write(bytes(self._pcm))

    def pause(self) -> None:
        assert self._stream is not None
        self._stream.end()

    def measure(self, speech: Speech) -> Float32s:
        assert self._stream is not None
        features = self._stream.result()
        self.close()
        return features

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        self._stream = None


class SmileStream:
    """One utterance's pass through openSMILE, on a thread of its own. Call `close` at the end."""

    def __init__(self, feature_set: str, sample_rate: int) -> None:
        self._instance = _new_instance(feature_set, sample_rate)
        self._rows: list[Float32s] = []
        self._instance.external_sink_set_callback(_SINK, lambda row: self._rows.append(row.copy()))
        self._ended = False
        self._ran: Future[None] = Future()
        self._released = threading.Event()
        thread = _running[self] = threading.Thread(target=self._run, name="opensmile", daemon=True)
        thread.start()

    def write(self, pcm: bytes) -> None:
        """Queue samples from `to_pcm`."""
        while not self._instance.external_audio_source_write_data(_SOURCE, pcm):
            if self._ran.done():
                raise RuntimeError("openSMILE stopped before the end of its input")
            time.sleep(0.001)

    def end(self) -> None:
        """Mark the end of the audio, without waiting. Safe to repeat."""
        if not self._ended:
            self._ended = True
            self._instance.external_audio_source_set_eoi(_SOURCE)

    def result(self) -> Float32s:
        """End the audio and wait for the functionals, which need at least 60 ms of it."""
        self.end()
        self._ran.result()
        return self._rows[0]

    def close(self) -> None:
        """Let the thread free the instance."""
        self.end()
        self._released.set()

    def _run(self) -> None:
        try:
            self._ran.set_result(self._instance.run())
        except Exception as error:
            self._ran.set_exception(error)
        self._released.wait()
        # Freeing takes milliseconds, which a score on its way out should not have to share.
        time.sleep(0.02)
        self._instance.free()
        del _running[self]


@atexit.register
def _stop_running() -> None:
    # A thread that Python stops inside openSMILE aborts the whole process.
    for stream, thread in _running.copy().items():
        stream.close()
        thread.join()


if hasattr(os, "register_at_fork"):
    # The threads are the parent's, so a child that waited for them would never exit.
    os.register_at_fork(after_in_child=_running.clear)
