"""The core of the plug-ins, in-process and against a server that comes and goes."""

import asyncio
import json

import pytest
from websockets.asyncio.server import serve

from dulcet.errors import DulcetError
from dulcet.protocols.adapter import Credentials
from dulcet.stream.background import BackgroundScorer, delivery, remote
from dulcet.stream.decoding import encode
from tests.protocols.switchboard import switchboard
from tests.signals import scores, speech, timeless
from tests.stream.faulty_servers import READY, relay, silent, until

RATE, SECONDS = 16000, 10
AUDIO = encode(speech(RATE)[: SECONDS * RATE], "pcm_s16le")


@pytest.fixture(autouse=True)
def quick_retries_and_a_patient_end(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(remote, "_LONGEST_RETRY_SECONDS", 0.05)
    monkeypatch.setattr(remote.Remote, "finish_timeout_seconds", 120)


@pytest.fixture(scope="module")
def expected(native):
    with native.session(RATE) as session:
        return timeless(scores(session.feed(AUDIO) + session.finish()))


@pytest.fixture
def board(native):
    with switchboard(native, Credentials("all", "send")) as made:
        yield made


@pytest.fixture(params=["in-process", "server"])
def scorer(request, native):
    return native if request.param == "in-process" else request.getfixturevalue("board").url


def start(scorer, **options):
    events = []
    return BackgroundScorer(scorer, on_event=events.append, token="send", **options), events


def say(background, audio=AUDIO, rate=RATE):
    for offset in range(0, len(audio), 640):
        background.feed(audio[offset : offset + 640], rate)
    background.flush()


def kinds(events):
    return [event.code if event.type == "error" else event.type for event in events]


def test_each_voice_gets_the_scores_of_a_session_of_its_own(scorer, expected):
    heard = {}

    async def talk():
        def keep(event):
            heard.setdefault(background.speaker, []).append(event)

        background = BackgroundScorer(scorer, on_event=keep, speaker="Bot", token="send")
        say(background)
        background.new_voice("alto")
        say(background)
        await background.aclose()
        await background.aclose()
        assert background.dropped_seconds == 0

    asyncio.run(talk())
    assert list(heard) == ["Bot", "Bot (alto)"]
    for events in heard.values():
        assert timeless(scores(events)) == expected
        assert (events[0].type, events[-1].type) == ("ready", "summary")


def test_a_refused_format_is_reported_once_and_counted(scorer, expected):
    async def talk():
        background, events = start(scorer)
        say(background, AUDIO[:16000], rate=4000)
        say(background)
        await background.aclose()
        return background, events

    background, events = asyncio.run(talk())
    assert kinds(events).count("bad_format") == 1
    assert timeless(scores(events)) == expected
    assert background.dropped_seconds == pytest.approx(2)


def test_a_server_that_is_down_at_first_costs_no_audio(board, expected):
    async def talk():
        async with relay(board.url) as route:
            route.is_down = True
            background, events = start(route.url, speaker="Ada", team="Sales", store=False)
            say(background)
            await until(lambda: route.attempts >= 3)
            route.is_down = False
            await background.aclose()
            await until(lambda: board.ended)
        return background, events

    background, events = asyncio.run(talk())
    assert kinds(events)[:2] == ["refused", "ready"]
    assert (timeless(scores(events)), background.dropped_seconds) == (expected, 0)
    [stream] = board.ended
    assert (stream.speaker, stream.team, stream.store) == ("Ada", "Sales", False)


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_a_lost_connection_is_made_again_and_its_unanswered_audio_counted(
    board, expected, monkeypatch, fault
):
    monkeypatch.setattr(remote, "_PING_INTERVAL_SECONDS", 0.02)

    async def talk():
        async with relay(board.url) as route:
            background, events = start(route.url)
            say(background)
            await until(lambda: len(scores(events)) == len(expected))
            route.freeze()
            say(background, AUDIO[: 2 * RATE])
            await asyncio.sleep(0.01)
            route.is_down = True
            if fault == "cut":
                route.cut()
            await until(lambda: "disconnected" in kinds(events))
            route.is_down = False
            say(background)
            await background.aclose()
        return background, events

    if fault == "freeze":
        monkeypatch.setattr(remote, "_PING_TIMEOUT_SECONDS", 3)
    background, events = asyncio.run(talk())
    assert timeless(scores(events)) == 2 * expected
    assert background.dropped_seconds == pytest.approx(SECONDS + 1 - expected[-1]["end"])
    assert events[-1].type == "summary"
    assert len({stream.call for stream in board.ended} - {None}) == 1


def test_a_polite_close_in_mid_stream_is_a_lost_connection_too():
    async def take_one_message(peer):
        await peer.send(json.dumps(READY))
        await peer.recv()

    async def talk():
        async with serve(take_one_message, "127.0.0.1", 0) as server:
            background, events = start(f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            background.feed(AUDIO[:RATE], RATE)
            await until(lambda: len(events) == 3)
            await background.aclose()
        return background, events

    background, events = asyncio.run(talk())
    assert kinds(events)[:3] == ["ready", "disconnected", "ready"]
    assert background.dropped_seconds == pytest.approx(0.5)


def test_with_a_dead_server_all_audio_is_counted_and_the_backlog_is_bounded(board):
    async def talk():
        async with relay(board.url) as route:
            route.is_down = True
            background, events = start(route.url, max_backlog_seconds=4)
            say(background)
            assert background.dropped_seconds == pytest.approx(SECONDS - 4, abs=0.03)
            await background.aclose()
        return background, events

    background, events = asyncio.run(talk())
    assert (kinds(events), background.dropped_seconds) == (["refused"], pytest.approx(SECONDS))


def test_closing_gives_up_on_a_server_that_never_answers(monkeypatch):
    monkeypatch.setattr(remote.Remote, "finish_timeout_seconds", 0.05)

    async def talk(url):
        background, events = start(url)
        say(background)
        await background.aclose()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        return background, events

    with silent() as url:
        background, events = asyncio.run(talk(url))
    assert (kinds(events), background.dropped_seconds) == (["timeout"], pytest.approx(SECONDS))


def test_a_mistyped_address_is_refused_at_once():
    with pytest.raises(DulcetError, match="address"):
        BackgroundScorer("native")


def test_a_handler_that_fails_or_lags_still_gets_the_summary(native):
    async def talk():
        seen, caught_up = [], asyncio.Event()

        async def handle(event):
            seen.append(event.type)
            await caught_up.wait()
            raise ValueError("the handler's own fault")

        background = BackgroundScorer(native, on_event=handle)
        say(background)
        closing = asyncio.create_task(background.aclose(catch_up_seconds=0))
        await until(lambda: [e.type for _, e in background._delivery._waiting] == ["summary"])
        caught_up.set()
        await closing
        return seen

    assert asyncio.run(talk()) == ["ready", "summary"]


def test_closing_gives_up_on_a_handler_that_never_returns(native, monkeypatch):
    monkeypatch.setattr(delivery, "_HANDLER_TIMEOUT_SECONDS", 0.01)

    async def talk():
        background = BackgroundScorer(native, on_event=lambda _: asyncio.Event().wait())
        say(background)
        await background.aclose(catch_up_seconds=0)
        return background.dropped_seconds

    assert asyncio.run(talk()) == 0
