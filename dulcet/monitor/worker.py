"""What each process of `dulcet serve --workers N` runs."""

import msgspec

from dulcet.monitor.server import MonitoredServer
from dulcet.monitor.settings import MonitorSettings
from dulcet.protocols.adapter import Credentials
from dulcet.server.worker import run_worker
from dulcet.stream.scorer import Scorer


def _make_server(encoded: bytes) -> MonitoredServer:
    settings, replica = msgspec.json.decode(encoded, type=tuple[MonitorSettings, str])
    scorer = Scorer(settings.model, listeners=settings.listeners)
    return MonitoredServer(settings, scorer, Credentials.from_environment(), replica)


if __name__ == "__main__":
    run_worker(_make_server)
