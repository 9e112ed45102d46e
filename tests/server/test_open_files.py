import resource
import subprocess
import sys

import pytest

from dulcet.server import open_files


@pytest.mark.parametrize(("hard", "streams"), [(1024, 500), (256, 116)])
def test_a_limit_of_256_is_raised_or_else_named(hard, streams):
    program = (
        "import resource; from dulcet.server.open_files import streams_that_fit;"
        f"resource.setrlimit(resource.RLIMIT_NOFILE, (256, {hard}));"
        "count = streams_that_fit(500);"
        "print(len([open('/dev/null') for _ in range(2 * count)]) // 2)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert int(result.stdout) == streams
    assert ("256 open files" in result.stderr) == (streams < 500)


def test_macos_grants_less_than_the_hard_limit_that_it_reports(monkeypatch):
    def setrlimit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")

    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", setrlimit)
    assert open_files.raise_limit() == 10_240
