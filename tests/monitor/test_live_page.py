"""The live page's cards, in a real Chromium."""

import copy
import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from dulcet.models.uncertainty import Agreement
from dulcet.server.limits import Limits
from dulcet.stream.decoding import encode
from tests.browsers import PATIENCE_MS, PHONE
from tests.monitor.desk import monitored, skipped, until, utterances
from tests.signals import speech

expect.set_options(timeout=PATIENCE_MS)


def card(page, speaker):
    return page.locator(".card", has=page.get_by_role("heading", name=speaker, exact=True))


def with_card(scorer, **changes):
    changed = copy.copy(scorer)
    changed.card = replace(scorer.card, **changes)
    return changed


@pytest.mark.parametrize(
    ("slope", "words"),
    [(0.4, "About 2 in 3 such voices are rated above typical."), (None, "This model cannot say")],
)
def test_the_verdict_is_in_odds_and_no_range_is_given(native, tmp_path, open_page, slope, words):
    high = native.card.reference.percentiles[-12]
    agreement = slope and Agreement(centre=high - 1.2, spread=1, slope=slope)
    with monitored(with_card(native, agreement=agreement), tmp_path) as desk:
        desk.tell("Ada", utterances(6, high))
        shown = card(open_page(desk.http), "Ada")
        expect(shown).to_contain_text(words)
        assert "likely" not in shown.inner_text()
        assert "–" not in shown.inner_text()


def test_a_card_shows_both_talkers_unless_one_has_nearly_all_the_speech(desk, open_page):
    desk.tell("Ada", utterances(6) + utterances(6, talker=1, syllables_per_s=8))
    desk.tell("Bo", utterances(1) + utterances(12, talker=1))
    page = open_page(desk.http)
    expect(card(page, "Ada")).to_contain_text("Not clear which is Ada")
    expect(card(page, "Ada").locator(".talker")).to_contain_text(["Talker 1", "Too fast"])
    expect(card(page, "Bo")).to_contain_text("3 s of other voices, kept apart")
    expect(card(page, "Bo").locator(".percentile")).to_have_count(1)


def test_a_card_shows_traits_hints_and_what_has_cleared(desk, open_page):
    (score,) = utterances(1, after=5)
    running = replace(score.running, traits={"energy": 80.0, "warmth": 20.0})
    desk.tell("Ada", [*utterances(2, snr_db=12), *utterances(3, after=2)])
    desk.tell("Ada", [replace(score, running=running)])
    desk.tell("Bo", [skipped("unfamiliar", hint="Check the sample rate.")])
    page = open_page(desk.http)
    expect(card(page, "Ada")).to_contain_text("Noisy line cleared at 0:15")
    expect(card(page, "Ada").locator(".trait")).to_have_text(["Energy", "warmth"])
    expect(card(page, "Bo")).to_contain_text("Check the sample rate.")
    expect(card(page, "Bo")).to_contain_text("unlike any voice")
    expect(page.get_by_role("button", name="Line trouble")).to_contain_text("1")


def test_a_fall_in_level_alerts_and_the_card_shows_the_new_level(desk, open_page):
    page, usual = open_page(desk.http), speech(8000)
    with desk.socket("/v1/events") as subscriber, desk.stream("Ada") as stream:
        for samples in (usual, usual * 10 ** (-44 / 20), usual * 10 ** (-44 / 20), np.zeros(8000)):
            stream.send(encode(samples, "pcm_s16le"))
        alert = until(subscriber, "alert")[-1]
        assert (alert["kind"], alert["speaker"]) == ("too_quiet", "Ada")
        assert alert["at"] < len(usual) / 8000 + 20
        expect(card(page, "Ada")).to_contain_text("Move the microphone closer")
        expect(card(page, "Ada")).to_contain_text(re.compile(r"−[67]\d dBFS"))


def test_calls_with_alerts_sort_to_the_top_and_accents_do_not_hinder_a_search(desk, open_page):
    for number in range(38):
        desk.tell(f"Desk {number}", utterances(3))
    desk.tell("Zoë Sørensen", utterances(3, snr_db=12), team="Ventes")
    desk.tell("Chloé", utterances(3))
    page = open_page(desk.http)
    names = page.locator(".card:visible h3")
    expect(names.first).to_have_text("Chloé")
    page.get_by_label("Order").select_option("Alerts first")
    expect(names.first).to_have_text("Zoë Sørensen")
    desk.tell("Desk 30", utterances(2, after=3, snr_db=12))
    expect(names.first).to_have_text("Desk 30")
    for search, name in [
        ("chloe", "Chloé"),
        ("SORENSEN", "Zoë Sørensen"),
        ("vent", "Zoë Sørensen"),
    ]:
        page.get_by_label("Find a speaker").fill(search)
        expect(names).to_have_text([name])


def test_refused_calls_are_shown(native, tmp_path, open_page):
    with monitored(native, tmp_path, limits=Limits(max_streams=1)) as desk, desk.stream("Ada"):
        page = open_page(desk.http)
        for name in ("Bo", "Cy"):
            with desk.stream(name) as refused:
                assert until(refused, "error")[-1]["code"] == "over_capacity"
        expect(page.locator(".refusals")).to_contain_text(
            re.compile("2 calls refused .* the server was full.* for Cy")
        )


def test_a_stream_that_is_not_stored_has_no_card_and_no_alert(desk, open_page):
    desk.tell("Practice", utterances(9, snr_db=12), store=False)
    desk.tell("Ada", utterances(1))
    expect(open_page(desk.http).locator(".card h3")).to_have_text(["Ada"])
    assert desk.metric("alerts_total") == 0
    assert desk.metric("streams") == 2


def test_long_names_and_malformed_addresses_leave_a_page_that_fits_a_phone(desk, open_page):
    long = "W" * 200
    desk.tell(long, utterances(6, snr_db=12) + utterances(6, talker=1), stream="a", team=long)
    page = open_page(desk.http, **PHONE)
    for address, text in [
        ("#history/100%", "100%"),
        ("#%E0%A4%A", "2 talkers"),
        (f"#history/{long}", long),
        ("#constructor//", "2 talkers"),
    ]:
        page.goto(f"{desk.http}/{address}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
