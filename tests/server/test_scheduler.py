"""Who is served, refused and ended as a worker's load changes, on a simulated clock."""

import asyncio
from contextlib import closing

import numpy as np
import pytest

from dulcet.protocols.adapter import End, Flush, Open
from dulcet.server.inbox import Inbox
from dulcet.server.scheduler import Stream
from tests.server.simulation import Call, Worker

# A core holds a hundred quick streams, or twenty lumpy ones.
QUICK, SLOW = 0.01, 0.05


def p99(calls):
    return np.percentile([delay for call in calls for delay in call.delays], 99)


@pytest.mark.parametrize("seed", range(20))
def test_the_oldest_of_a_crowd_are_kept_and_on_time(seed):
    with closing(Worker(QUICK, seed=seed)) as worker:
        worker.arrive(120 + 10 * seed)
        worker.run_for(6)
    assert worker.kept == worker.calls[: len(worker.kept)]
    assert 65 <= len(worker.kept) <= 100
    assert p99(worker.kept) <= 0.1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("cost", "count", "limit"), [(QUICK, 75, 0.1), (SLOW, 12, 3)])
def test_within_three_seconds_of_losing_half_the_core_the_newest_end(cost, count, limit, seed):
    with closing(Worker(cost, is_lumpy=cost == SLOW, seed=seed)) as worker:
        worker.arrive(count)
        worker.run_for(30 if cost == SLOW else 2)
        assert len(worker.kept) == count
        worker.speed = 0.5
        worker.run_for(3)
        assert len(worker.kept) < count
        for call in worker.calls:
            call.delays.clear()
        worker.run_for(10 if cost == SLOW else 4)
    assert worker.kept == worker.calls[: len(worker.kept)]
    assert 0.2 / cost <= len(worker.kept) <= 0.5 / cost
    assert p99(worker.kept) <= limit


@pytest.mark.parametrize("cost", [QUICK, SLOW])
def test_calls_that_come_one_by_one_are_refused_before_any_must_be_ended(cost):
    with closing(Worker(cost, is_lumpy=cost == SLOW)) as worker:
        for _ in range(round(1.5 / cost)):
            worker.arrive(1)
            worker.run_for(0.1 if cost == QUICK else 3)
    assert worker.refused and worker.kept == worker.calls
    assert len(worker.kept) >= 0.55 / cost


@pytest.mark.parametrize(("cost", "count"), [(QUICK, 70), (SLOW, 11)])
def test_silent_streams_neither_end_nor_cost_talking_ones_their_place(cost, count):
    with closing(Worker(cost, is_lumpy=cost == SLOW)) as worker:
        worker.arrive(4 * count)
        for call in worker.calls[count:]:
            call.began = 1000
        worker.run_for(30 if cost == SLOW else 2)
        worker.speed = 0.5
        worker.run_for(4)
    assert 0.25 / cost <= len(worker.kept) - 3 * count < count
    assert not any(call.ended_at for call in worker.calls[count:])


def test_one_stall_ends_nobody():
    with closing(Worker(QUICK)) as worker:
        worker.arrive(60)
        worker.run_for(3)
        worker.now += 0.5
        worker.run_for(3)
    assert len(worker.kept) == 60


def test_stalls_that_are_not_the_streams_doing_end_nobody():
    with closing(Worker(QUICK)) as worker:
        worker.arrive(10)
        for _ in range(40):
            worker.run_for(0.05)
            worker.now += 0.3
        assert len(worker.kept) == 10 and worker.scheduler.room


def test_other_work_in_the_process_keeps_no_call_out():
    with closing(Worker(0.001, is_lumpy=True)) as worker:
        worker.other_load = 1
        worker.arrive(2)
        worker.run_for(30)
        assert worker.scheduler.room


def test_calls_are_admitted_again_once_the_core_is_back():
    with closing(Worker(QUICK)) as worker:
        worker.speed = 0.3
        worker.arrive(70)
        worker.run_for(2)
        assert not worker.scheduler.room
        worker.speed = 1
        worker.run_for(5)
        worker.arrive(30)
    assert not worker.refused


def test_a_busy_worker_feeds_many_streams_in_one_call():
    with closing(Worker(0.001)) as worker:
        worker.arrive(600)
        worker.run_for(2)
    assert np.mean(worker.batches[-50:]) > 15


def test_the_nearest_deadline_goes_first_a_flush_at_once_and_a_fast_sender_last():
    order = []

    async def queue(worker):
        for name, seconds in {"fast": 1.9, "later": 0.26, "sooner": 0.3, "flushed": 0.02}.items():
            call = Call(0, next_end=100)
            call.flush = lambda arrived: []
            stream = Stream(call, Inbox(Open(8000)), lambda _, n=name: order.append(n), None)
            worker.scheduler.add(stream)
            stream.inbox.put_audio(bytes(round(16000 * seconds)), worker.now)
            if name == "flushed":
                stream.inbox.put_command(Flush(), worker.now)
            worker.scheduler.offer(stream)
        await asyncio.sleep(1)

    with closing(Worker(0, is_lumpy=True)) as worker:
        worker.do(queue(worker))
    assert order[:4] == ["flushed", "sooner", "later", "fast"]


def test_audio_joins_a_waiting_batch_whose_latency_counts_from_the_first_possible_end():
    inbox = Inbox(Open(8000))
    inbox.expect(bufferable_seconds=0.1, seconds_to_possible_score=0.3)
    for now in (1, 2, 3, 4):
        inbox.put_audio(bytes(1600), now)
    batch = inbox.take()
    assert (len(batch.audio), batch.arrived, inbox.deadline) == (6400, 3, 3)


@pytest.mark.parametrize(("audio_bytes", "can_wait"), [(3200, True), (6400, False)])
def test_an_ended_call_waits_for_the_others_unless_its_audio_may_hold_a_score(
    audio_bytes, can_wait
):
    inbox = Inbox(Open(8000))
    inbox.expect(bufferable_seconds=0.1, seconds_to_possible_score=0.3)
    inbox.put_audio(bytes(audio_bytes), 10)
    inbox.put_command(End(), 10)
    assert inbox.is_due and inbox.is_live(10) != can_wait


@pytest.mark.parametrize(("arrives", "is_live"), [(3.1, True), (0.2, False)])
def test_audio_that_a_stall_held_up_is_live_and_audio_sent_ahead_is_not(arrives, is_live):
    inbox = Inbox(Open(8000))
    inbox.put_audio(bytes(1600), 0.1)
    inbox.put_audio(bytes(3 * 16000), arrives)
    assert inbox.is_live(arrives) == is_live


@pytest.mark.parametrize("stall", [1.5, 4])
def test_calls_are_on_time_again_after_a_long_stall(stall):
    with closing(Worker(QUICK)) as worker:
        worker.arrive(50)
        worker.run_for(3)
        worker.now += stall
        worker.run_for(2 * stall + 1)
        for call in worker.calls:
            call.delays.clear()
        worker.run_for(4)
    assert len(worker.kept) == 50 and p99(worker.kept) <= 0.1


def test_a_brief_slowdown_ends_nobody_and_falls_on_the_newest():
    with closing(Worker(0.002)) as worker:
        worker.arrive(400)
        worker.run_for(3)
        worker.speed = 0.7
        worker.run_for(0.7)
        worker.speed = 1
        worker.run_for(2)
    assert len(worker.kept) == 400 and p99(worker.calls[:200]) <= 0.1


def test_a_worker_just_over_its_limit_ends_few():
    with closing(Worker(0.002)) as worker:
        worker.arrive(530)
        worker.run_for(12)
    assert 420 <= len(worker.kept) < 500


def test_a_worker_that_stalls_again_and_again_ends_the_calls_that_it_cannot_serve():
    with closing(Worker(QUICK)) as worker:
        worker.arrive(70)
        for _ in range(20):
            worker.run_for(0.2)
            worker.now += 0.2
        assert 25 <= len(worker.kept) <= 50


def test_losing_half_the_core_ends_little_more_than_half():
    with closing(Worker(0.002)) as worker:
        worker.arrive(400)
        worker.run_for(3)
        worker.speed = 0.5
        worker.run_for(8)
    assert 190 <= len(worker.kept) <= 250
