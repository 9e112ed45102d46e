import os
from pathlib import Path

import huggingface_hub.constants
import pytest
from hypothesis import settings

import dulcet

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

pytest_plugins = ["tests.browsers"]

ROOT = Path(__file__).parent.parent


def unavailable(reason):
    """Skip a test that lacks data or a program, except in CI, where nothing may skip."""
    if os.environ.get("DULCET_REQUIRE_ALL"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of real voices and ratings."""
    folder = Path(os.environ.get("DULCET_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        unavailable("real voices and ratings not found: point DULCET_DATA at them")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_user_folders(tmp_path_factory):
    """Keep history and caches out of the user's own folders."""
    with pytest.MonkeyPatch.context() as patch:
        # Downloaded weights stay where they are, so that they are fetched only once.
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        for name in [name for name in os.environ if name.startswith("DULCET_")]:
            if name not in {"DULCET_DATA", "DULCET_REQUIRE_ALL"}:
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def native():
    return dulcet.Scorer("native")


@pytest.fixture(scope="session")
def standard():
    return dulcet.Scorer("standard")


@pytest.fixture(scope="session")
def deep():
    return dulcet.Scorer("deep")
