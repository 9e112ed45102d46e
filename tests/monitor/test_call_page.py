"""A call's page and its card, live and ended, in a real Chromium."""

from playwright.sync_api import expect

from tests.browsers import PATIENCE_MS, PHONE
from tests.monitor.desk import monitored, utterances
from tests.monitor.stored import said, wait_until_written
from tests.monitor.test_conversation import conversation
from tests.monitor.test_live_page import card
from tests.monitor.test_stored_call import TWO_TALKERS

expect.set_options(timeout=PATIENCE_MS)


def test_a_supervisor_names_an_unnamed_call_and_adds_a_second_talker(desk, open_page):
    heard = conversation((0, 0, 10), (0, 1, 20), (0, 2, 10), interruptions=[(0, 1, 9)])
    desk.tell(None, [*said([1, 9, 3] * 4, talkers=(0, 1, 2)), heard], stream="a", ends=True)
    wait_until_written(desk)
    page = open_page(f"{desk.http}/#call/a")
    talkers, parties = page.locator(".voice-panel h2"), page.locator("td[data-label=Who]")
    expect(parties).to_have_text(["Talker 1", "Talker 2", "Talker 3"])
    expect(page.locator(".turns li")).to_contain_text(["Talker 2 interrupts", "Dead air for 4.0 s"])
    page.get_by_role("button", name="Give this talker the name").first.click()
    expect(page.get_by_label("Whose is it?")).to_be_focused()
    page.get_by_label("Whose is it?").fill("<b>Eve")
    page.get_by_role("button", name="Give this talker the name").first.click()
    expect(talkers).to_have_text(["<b>Eve", "Talker 2", "Talker 3"])
    page.get_by_role("button", name="This is <b>Eve too").last.click()
    expect(parties).to_have_text(["<b>Eve", "Talker 2"])
    expect(page.locator("td[data-label='Talk time']").first).to_have_text("0:20 · 50%")
    page.get_by_label("Whose is it?").fill("Eve")
    page.get_by_role("button", name="Save name").click()
    page.get_by_role("button", name="Talker 1 is not Eve").click()
    expect(talkers).to_have_text(["Talker 1", "Talker 2", "Eve"])
    assert [row["likability"] for row in desk.rows("days", speaker="Eve")] == ["3.0"]


def test_a_double_click_picks_once_and_a_failure_is_said_plainly(native, tmp_path, open_page):
    with monitored(native, tmp_path) as desk:
        desk.tell("Eve", TWO_TALKERS, stream="a", ends=True)
        wait_until_written(desk)
        page, picks = open_page(f"{desk.http}/#call/a"), []
        page.on("request", lambda request: request.method == "POST" and picks.append(request.url))
        page.get_by_role("button", name="This is Eve").last.click()
        expect(page.locator(".voice-panel h2")).to_have_text(["Talker 1", "Eve"])
        # The server may answer between the two clicks.
        page.get_by_role("button", name="This is not Eve").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        page.get_by_role("button", name="This is Eve instead").dblclick()
        expect(page.locator(".voice-panel h2")).to_have_text(["Eve", "Talker 2"])
        assert len(picks) == 2
    page.get_by_role("button", name="This is not Eve").click()
    expect(page.get_by_text("not saved: the server is not answering")).to_be_visible()


def test_a_live_calls_page_follows_it_and_its_alerts_end_with_it(desk, open_page):
    desk.tell("Ada", utterances(3, snr_db=12), stream="a")
    page, board = open_page(f"{desk.http}/#call/a"), open_page(desk.http)
    expect(page.locator(".call header .tag")).to_have_text(["In progress", "Noisy line"])
    expect(board.locator("aside .tag.line")).to_have_text("Noisy line")
    desk.tell("Ada", utterances(3, after=3, snr_db=12), stream="a")
    expect(page.locator(".call")).to_contain_text("in 6 utterances")
    desk.tell("Ada", [], stream="a", ends=True)
    expect(page.locator(".call header .tag")).to_have_class(["tag cleared"])
    expect(board.locator("aside li").first).to_contain_text("Noisy line call ended")
    expect(board.locator(".tag.line")).to_have_count(0)


def test_a_page_follows_a_call_that_reached_history_before_the_feed(desk, open_page, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(desk.server.feed, "views", dict)
        desk.tell("Ada", utterances(3), stream="a")
        wait_until_written(desk)
        page = open_page(f"{desk.http}/#call/a")
        expect(page.locator(".call")).to_contain_text("in 3 utterances")
        expect(page.locator("#connection")).to_have_text("Connected")
        # Past the page's first look at the feed.
        page.wait_for_timeout(2500)
    desk.tell("Ada", utterances(3, after=3), stream="a")
    expect(page.locator(".call header .tag")).to_have_text(["In progress"])
    expect(page.locator(".call")).to_contain_text("in 6 utterances")


def test_a_pick_on_a_live_call_reaches_its_card_with_the_conversation(desk, open_page):
    desk.tell("Ada", [*TWO_TALKERS, conversation((0, 0, 30), (0, 1, 10))], stream="a")
    board = open_page(desk.http)
    expect(card(board, "Ada")).to_contain_text("Talk is shared 75% to 25%")
    page = open_page(desk.http)
    page.get_by_role("link", name="Pick the talker").click()
    page.get_by_role("button", name="This is Ada").last.click()
    expect(card(board, "Ada")).to_contain_text("Talks 25%")
    expect(card(board, "Ada")).not_to_contain_text("Not clear")


def test_on_a_phone_the_alerts_are_on_the_first_screen(desk, open_page):
    for name in ("Ada", "Bo", "Cy"):
        desk.tell(name, utterances(6))
    desk.tell("Zoe", utterances(6, snr_db=12))
    page = open_page(desk.http, **PHONE)
    expect(page.locator(".now .tag")).to_be_in_viewport(ratio=1)
    page.locator(".now").get_by_role("link", name="Open call").click()
    expect(page.locator(".call header .tag.line")).to_be_in_viewport(ratio=1)
    desk.tell("Zoe", [], ends=True)
    page.go_back()
    expect(page.locator("aside .tag.cleared")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
