"""The pages when things go wrong, on a small phone, and with several questions."""

import signal

from playwright.sync_api import expect

from tests.browsers import PATIENCE_MS, PHONE, visit
from tests.listening.helpers import copy_recordings, hosting, released_test
from tests.listening.test_browser import await_question

SMALL_PHONE = PHONE | {"viewport": {"width": 320, "height": 500}}
expect.set_options(timeout=PATIENCE_MS)


def start(browser, link, faults, number=1):
    page = visit(browser, link, faults, **SMALL_PHONE)
    page.get_by_role("button", name="Start").tap()
    await_question(page, number)
    return page


def test_a_listener_is_told_of_every_fault_and_can_go_on(browser, tmp_path):
    faults = []
    with hosting(*released_test(tmp_path)[1]) as hosted:
        stale, page = (start(browser, hosted.links["=lee"], faults) for _ in range(2))
        page.get_by_role("button", name="7 Very likable").tap()
        await_question(page, 2)
        stale.get_by_role("button", name="1 Not at all").tap()
        await_question(stale, 2)
        for shown in (stale.get_by_text("not saved"), stale.get_by_role("button", name="7 Very")):
            expect(shown).to_be_in_viewport(ratio=1)
        stale.close()

        hosted.process.send_signal(signal.SIGSTOP)
        try:
            page.get_by_role("button", name="4 Neutral").tap()
            expect(page.get_by_text("Saving your answer")).to_be_in_viewport()
            expect(page.get_by_text("not answering")).to_be_in_viewport()
        finally:
            hosted.process.send_signal(signal.SIGCONT)
        await_question(page, 3)

        for number, path in ((4, "**/answer"), (5, "**/audio/**")):
            page.route(path, lambda route: route.fulfill(status=404), times=1)
            page.get_by_role("button", name="4 Neutral").tap()
            await_question(page, number)
        expect(page.get_by_text("Trying again")).to_have_count(0)

        page.get_by_label("Play voices automatically").uncheck()
        page.reload()
        page.get_by_role("button", name="Continue").wait_for()
        expect(page.get_by_label("Play voices automatically")).not_to_be_checked()
    assert not faults


def test_an_organiser_plans_asks_several_questions_and_manages_links(browser, data, tmp_path):
    recordings, faults = copy_recordings(data, tmp_path / "recordings", 2), []
    options = ["--clip-seconds", 1, "--out", tmp_path / "results", "--listener", "kim"]
    with hosting("rate", recordings, *options, "--question", "warmth=Warm <b>?") as hosted:
        assert "2 speakers cannot yield a model" in hosted.log
        page = start(browser, hosted.links["kim"], faults)
        page.get_by_role("button", name="1 Not at all").tap()
        page.get_by_role("button", name="Previous question").tap()
        page.get_by_role("button", name="2 Not likable").tap()
        page.get_by_role("heading", name="Warm <b>?").wait_for()
        page.get_by_role("button", name="7 Extremely").tap()
        await_question(page, 2)

        permissions = ["clipboard-read", "clipboard-write"]
        page = visit(browser, hosted.links["Organiser"], faults, permissions=permissions, **PHONE)
        page.get_by_role("button", name="Copy the link of kim").tap()
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == hosted.links["kim"]
        page.get_by_label("Add a listener").fill("KIM")
        page.keyboard.press("Enter")
        page.get_by_role("alert").get_by_text("already a listener called kim").wait_for()
        page.get_by_role("button", name="Rename kim").tap()
        page.get_by_label("New name").fill("Kimberly")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Link for Kimberly")).to_have_value(hosted.links["kim"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        hosted.process.send_signal(signal.SIGINT)
        hosted.process.wait(60)
        assert "--trait warmth" in hosted.log
    header, row = (tmp_path / "results" / "ratings.csv").read_text().splitlines()
    assert header.startswith("listener,voice,likability,warmth,")
    assert row.startswith("Kimberly,") and row.endswith(",2,7,1,")
    assert not faults
