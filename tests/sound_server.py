"""A PulseAudio server of a test's own, whose microphone hears whatever is played."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from types import SimpleNamespace

from tests.conftest import unavailable
from tests.servers import wait_for


@contextmanager
def sound_server():
    """Gives `env`, in which programs find the server, and its process as `daemon`."""
    if not shutil.which("pulseaudio"):
        unavailable("pulseaudio is not installed")
    # A socket's path must be short, which pytest's own folders are not.
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "XDG_RUNTIME_DIR": folder, "XDG_CONFIG_HOME": folder}
        modules = ["-L", "module-native-protocol-unix", "-L", "module-null-sink sink_name=mic"]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", *modules]
        with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as daemon:
            try:
                choose = ["pactl", "set-default-source", "mic.monitor"]
                wait_for(
                    lambda: subprocess.run(choose, env=env, capture_output=True).returncode == 0
                )
                yield SimpleNamespace(env=env, daemon=daemon)
            finally:
                daemon.kill()
