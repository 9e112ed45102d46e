"""The order in which a worker serves its streams, and when it calls itself full."""

import asyncio
import threading
import time
from contextlib import closing
from functools import partial
from types import SimpleNamespace

from dulcet.protocols.adapter import Flush, Open
from dulcet.server import pool as module
from dulcet.server.inbox import Inbox
from dulcet.server.pool import Urgency, WorkerPool

HOUR = 3600


def served(urgencies, meanwhile=lambda: None):
    """The order of jobs that all wait behind a busy thread."""

    async def run():
        order, busy, gate = [], threading.Event(), threading.Event()
        with closing(WorkerPool(1)) as pool:
            jobs = [asyncio.create_task(pool.run(lambda: (busy.set(), gate.wait()), Urgency()))]
            await asyncio.to_thread(busy.wait)
            for name, urgency in urgencies.items():
                jobs.append(asyncio.create_task(pool.run(partial(order.append, name), urgency)))
            await asyncio.sleep(0)
            meanwhile()
            gate.set()
            await asyncio.gather(*jobs)
        return order

    return asyncio.run(run())


def test_the_nearest_deadline_goes_first_and_a_fast_sender_last():
    now = time.perf_counter()
    claims = {"fast": None, "later": Urgency(1, now + 2 * HOUR), "sooner": Urgency(2, now + HOUR)}
    assert served(claims) == ["sooner", "later", "fast"]


def test_among_late_streams_the_oldest_goes_first():
    now = time.perf_counter()
    claims = {"newcomer": Urgency(2, now - 5), "running": Urgency(1, now)}
    assert served(claims) == ["running", "newcomer"]


def test_among_streams_that_are_only_just_due_the_first_goes_first(monkeypatch):
    monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: 10))
    assert served({"running": Urgency(1, 10), "newer": Urgency(2, 9.97)}) == ["newer", "running"]


def test_a_flush_moves_a_waiting_stream_to_the_front():
    inbox = Inbox(Open(8000))
    claims = {"other": Urgency(0, time.perf_counter() + HOUR), "flushed": inbox.urgency}
    assert served(claims) == ["other", "flushed"]
    assert served(claims, lambda: inbox.put_command(Flush(), 0)) == ["flushed", "other"]


def test_audio_joins_a_waiting_batch_whose_latency_counts_from_the_first_possible_end():
    async def run():
        inbox = Inbox(Open(8000))
        inbox.put_audio(bytes(1600), now=1)
        await inbox.wait(slack_seconds=0.1, leeway_seconds=0.3)
        for now in (2, 3, 4):
            inbox.put_audio(bytes(1600), now)
        return inbox.take()

    batch = asyncio.run(run())
    assert (len(batch.audio), batch.arrived) == (6400, 3)


def test_a_worker_is_full_only_while_proven_live_streams_keep_running_late(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def slow_work():
        clock.now += 0.1

    async def run():
        with closing(WorkerPool(1)) as pool:

            async def full_during_work():
                return await pool.run(lambda: pool.overloaded, Urgency(-HOUR))

            await pool.run(slow_work, Urgency(-HOUR, clock.now))
            for _ in range(30):
                await pool.run(slow_work, Urgency(clock.now, clock.now))
                await pool.run(slow_work, Urgency(-HOUR, clock.now + 1))
            assert not await full_during_work()
            for _ in range(30):
                await pool.run(slow_work, Urgency(-HOUR, clock.now))
            assert await full_during_work()
            assert not pool.overloaded
            clock.now += 5
            assert not await full_during_work()

    asyncio.run(run())


def test_with_no_threads_the_event_loop_keeps_the_same_order():
    now, order = time.perf_counter(), []
    claims = {"fast": None, "later": Urgency(1, now + 2 * HOUR), "sooner": Urgency(2, now + HOUR)}

    async def run():
        pool = WorkerPool(0)
        await asyncio.gather(*(pool.run(partial(order.append, n), u) for n, u in claims.items()))

    asyncio.run(run())
    assert order == ["sooner", "later", "fast"]
