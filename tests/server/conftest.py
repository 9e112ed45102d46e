from tests.monitor.conftest import *  # noqa: F403
