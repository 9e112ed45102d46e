import asyncio

from dulcet.errors import DulcetError
from dulcet.server import sign_ins
from dulcet.server.peers import Peers
from dulcet.server.sign_ins import SignIns


class Storage:
    def __init__(self):
        self.ended, self.is_down = {}, False

    def open(self):
        if self.is_down:
            raise DulcetError("down")
        return self

    def end_session(self, session, expires_ms):
        self.ended[session] = expires_ms

    def ended_sessions(self):
        return dict(self.ended)


def test_during_an_outage_peers_are_told_and_afterwards_it_is_stored(monkeypatch):
    monkeypatch.setattr(sign_ins, "_RETRY_SECONDS", 0.01)
    storage, here, there = Storage(), Peers(), Peers()
    here.send = lambda bulletin: there.deliver(bulletin + b"\n")

    async def run():
        first, second, later = (SignIns("t", storage.open, each) for each in (here, there, Peers()))
        cookie, other = first.begin(), first.begin()
        storage.is_down = True
        await first.end(await first.session(cookie))
        assert [await each.session(cookie) for each in (first, second)] == [None, None]
        assert await second.session(other)
        storage.is_down = False
        while not storage.ended:
            await asyncio.sleep(0.01)
        assert await later.session(cookie) is None

    asyncio.run(run())
