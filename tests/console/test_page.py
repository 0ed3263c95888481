"""The console's page, in Chromium."""

import json
import subprocess

import pytest
lazy from playwright.sync_api import expect

from nonstick import SyncClient
from tests.console.running import Dev
from tests.console.showcase import MARKUP
from tests.support.processes import ROOT

pytestmark = pytest.mark.interop


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    env = {"HELPDESK_DB": folder / "desk.db"}
    with Dev(ROOT / "examples/helpdesk/desk.py", folder, env=env) as dev:
        yield dev


def visit(page, dev, place=""):
    page.goto(f"{dev.origin}/#{place}")
    expect(page.locator("#status")).to_contain_text("Live")


def press(within, name):
    within.get_by_role("button", name=name).first.click()


def call(page, button=None, **arguments):
    """Fill in the form, and send it. Gives the call's card."""
    for name, value in arguments.items():
        page.locator("#item").get_by_role("textbox", name=name, exact=True).fill(str(value))
    form = page.locator("#item")
    (form.get_by_role("button", name=button) if button else form.locator(".primary")).click()
    return page.locator(".call").first


def result_of(card):
    return card.get_by_role("region", name="Result")


def replicas_of(card):
    return card.locator(".route .replica").all_text_contents()


def history(desk, ticket):
    with SyncClient(desk.url) as client:
        events = client.call_tool("ticket_history", {"ticket_id": ticket}).data
    return [event["detail"] for event in events]


def copied(page, within, name):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    press(within, name)
    expect(within.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_ticket_is_closed_over_two_replicas_by_keyboard(page, desk):
    visit(page, desk)
    page.keyboard.type("/close_t\n1\n")
    card = page.locator(".call")
    expect(card.locator(".ask")).to_have_text("Why close ticket 1?")
    expect(card.get_by_role("textbox")).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("it's $fixed\n")
    expect(result_of(card)).to_contain_text("Closed ticket 1: it's $fixed")
    expect(page.get_by_role("textbox", name="ticket_id")).to_be_focused()
    assert sorted(replicas_of(card)) == ["A", "B"]

    answer = card.locator(".round").nth(1)
    answer.locator("summary").press("Enter")
    expect(answer).to_contain_text("inputResponses")
    command = copied(page, answer, "Copy as curl")
    assert "Closed ticket 1: it's $fixed" in subprocess.check_output(command, shell=True, text=True)
    assert history(desk, 1) == ["it's $fixed"]


@pytest.mark.parametrize(
    ("ticket", "trial", "shown", "rounds"),
    [
        (2, "As a 2025 client", "initialize", 2),
        (3, "Restart before answering", "was killed and started again", 2),
        (4, "Send the answer twice", "both replies are the same", 3),
    ],
)
def test_a_ticket_is_closed_once_in_each_trial(page, desk, ticket, trial, shown, rounds):
    visit(page, desk, "tools/close_ticket")
    card = call(page, trial, ticket_id=ticket)
    press(card, "Accept")
    expect(result_of(card)).to_contain_text(f"Closed ticket {ticket}")
    expect(card).to_contain_text(shown)
    assert len(replicas_of(card)) == rounds
    assert history(desk, ticket) == ["completed"]


def test_trials_show_what_would_fail(page, showcase):
    visit(page, showcase, "tools/held")
    card = call(page, "As a client that cannot be asked")
    expect(card.get_by_role("region", name="Error")).to_contain_text("-32021")

    call(page, "Restart before answering")
    press(card, "Decline")
    expect(card.locator(".state")).to_have_text("Tool error")


def test_a_second_enter_gives_no_consent(page, showcase):
    visit(page, showcase)
    page.keyboard.type("/discard\n\n")
    question = page.locator(".question")
    expect(question).to_be_focused()
    page.keyboard.press("Enter")
    for control in (question.get_by_role("checkbox"), question.get_by_text("Accept")):
        page.keyboard.press("Tab")
        expect(control).to_be_focused()
    page.keyboard.press("Enter")
    expect(result_of(page)).to_contain_text("Gone.")


def test_the_ticket_board_closes_a_ticket(page, desk):
    visit(page, desk, "tools/ticket_board")
    call(page, query="parcel")
    board = page.frame_locator("iframe")
    press(board, "Close ticket 5")
    expect(board.locator("#closed .subject")).to_have_text(["Parcel arrived damaged"])
    assert history(desk, 5) == ["done, from the board"]

    press(page, "Use the dark theme")
    expect(board.locator("body")).to_have_css("background-color", "rgb(23, 25, 30)")
    press(page, "Clear finished")
    expect(page.locator("iframe")).to_have_count(0)


ASK_THE_HOST = """(name) => new Promise((resolve) => {
  addEventListener("message", ({ data }) => data.id === name && resolve(data));
  parent.postMessage({ jsonrpc: "2.0", id: name, method: "tools/call", params: { name, caller: "model" } }, "*");
})"""  # noqa: E501
BLOCKED_BY = """(url) => new Promise((resolve) => {
  addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
  (url.startsWith("ws") ? Promise.resolve(new WebSocket(url)) : fetch(url)).catch(() => {});
})"""


def test_an_app_reaches_only_its_own_tools(page, showcase):
    visit(page, showcase, "tools/map_view")
    call(page)
    expect(page.frame_locator("iframe").locator("p")).to_have_text("A view")
    app = page.frames[1]
    assert app.evaluate(ASK_THE_HOST, "for_apps")["result"]["content"][0]["text"]
    assert "that the app may call" in app.evaluate(ASK_THE_HOST, "for_models")["error"]["message"]
    assert app.evaluate("origin") == "null"
    for url in (showcase.url, f"ws://127.0.0.1:{showcase.port}/_console/socket"):
        assert app.evaluate(BLOCKED_BY, url) == "connect-src"


def test_a_task_is_followed_through_a_question(page, showcase):
    visit(page, showcase, "tools/publish")
    card = call(page)
    expect(card.locator(".task")).to_contain_text("input requiredBuilt")
    card.get_by_label("Channel").select_option("beta")
    press(card, "Accept")
    expect(result_of(card)).to_contain_text("Published to beta")
    expect(card.locator(".task .badge")).to_have_text("completed")

    call(page)
    press(card.locator(".question"), "Cancel")
    expect(result_of(card)).to_contain_text("Not published: cancel")

    call(page)
    press(card, "Cancel task")
    expect(card.locator(".task .badge")).to_have_text("cancelled")
    expect(card.locator(".question")).to_have_count(0)


def test_progress_and_notifications_come_while_a_call_runs(page, showcase):
    visit(page, showcase, "tools/restock")
    card = call(page)
    expect(card.locator(".progress")).to_have_text("Counting1 of 4")
    expect(card.locator(".messages")).to_contain_text("The shelf is empty")
    press(card, "Cancel call")
    expect(card.locator(".state")).to_have_text("Cancelled")
    page.get_by_role("link", name="Log").click()
    expect(page.locator("#log")).to_contain_text("shop://stock changed")
    expect(page.locator("#log")).to_contain_text("restock has stopped")


def test_a_person_stands_in_for_the_host(page, showcase):
    visit(page, showcase, "tools/borrow")
    card = call(page)
    expect(card.get_by_role("link")).to_have_attribute("href", "https://forms.example/sign")
    press(card, "Accept")
    card.get_by_role("textbox", name="reply").fill("Hello")
    press(card, "Send")
    press(card, "Add to roots")
    page.keyboard.type("file:///work\n")
    expect(result_of(card)).to_contain_text("accept, Hello, file:///work")


def test_a_form_follows_its_schema(page, showcase):
    visit(page, showcase, "tools/order")
    page.get_by_label("size").select_option("large")
    press(page, "Add to notes")
    page.keyboard.type("fragile")
    call(page, item="007", count="1.5", street="Main", extras='{"lids": 2}')
    expect(page.get_by_label("count")).to_have_js_property(
        "validationMessage", "Enter a whole number."
    )
    expect(page.locator(".call")).to_have_count(0)

    card = call(page, count=2**63 + 1)
    assert json.loads(copied(page, result_of(card), "Copy")) == {
        "item": "007",
        "count": 2**63 + 1,
        "size": "large",
        "to": {"street": "Main", "floor": None},
        "urgent": False,
        "notes": ["fragile"],
        "extras": {"lids": 2},
    }


def test_images_and_audio_are_shown(page, showcase):
    visit(page, showcase, "tools/media")
    result = result_of(call(page))
    expect(result.locator("img")).to_have_js_property("naturalWidth", 240)
    expect(result.locator("audio")).to_have_js_property("duration", 1)
    expect(result).to_contain_text("javascript:alert(4)")
    expect(result.locator("a")).to_have_count(0)


def test_structured_content_is_read_from_the_text_that_repeats_it(page, showcase):
    visit(page, showcase, "tools/rows")
    result = result_of(call(page))
    press(result, "Structured")
    expect(result.get_by_role("cell").first).to_have_text(str(2**63 - 1))
    press(result, "JSON")
    expect(result).to_contain_text("structuredContent")
    expect(result).not_to_contain_text("isTextStructured")


def test_resources_and_prompts(page, showcase):
    visit(page, showcase, "resources/shop%3A%2F%2Fitems%2F%7Bname%7D")
    page.get_by_label("name").fill("cast iron/2")
    expect(result_of(call(page))).to_contain_text("All about cast iron/2")

    visit(page, showcase, "prompts/review")
    page.get_by_label("topic").fill("po")
    expect(page.locator("datalist option")).to_have_attribute("value", "pots")
    expect(call(page).locator(".message")).to_have_text(["userReview po.", "assistantGladly."])


def test_markup_stays_text(page, showcase):
    def shows_markup(*selectors):
        for selector in selectors:
            expect(page.locator(selector).first).to_contain_text(MARKUP)
        expect(page.locator("main :is(img, b, script)")).to_have_count(0)

    visit(page, showcase, "tools/markup")
    shows_markup("#list", "#item .description", "#item .tags", "#item .help")
    card = call(page)
    shows_markup(".ask", ".question select", ".progress", ".messages")
    press(card, "Decline")
    shows_markup(".result")

    visit(page, showcase, "prompts")
    shows_markup("#item h2", "#list .name")
    call(page)
    shows_markup(".call h3", ".message")

    visit(page, showcase, "resources/shop%3A%2F%2Fstock")
    expect(page.locator("#item h2")).to_have_text("shop://stock")
    call(page)
    shows_markup(".result table")

    page.get_by_role("link", name="Server").click()
    expect(page.locator("#server")).to_be_visible()
    shows_markup("#server")


SERVER = """
from nonstick import Server

server = Server("notes")
notes = []

@server.tool
def note(text: str) -> int:
    {body}
"""


def test_the_page_follows_saves(page, tmp_path):
    file = tmp_path / "notes.py"
    file.write_text(SERVER.format(body="return (1"))
    with Dev(file, tmp_path) as dev:
        page.goto(dev.origin)
        expect(page.locator("#banner")).to_contain_text("SyntaxError")

        file.write_text(SERVER.format(body="notes.append(text); return len(notes)"))
        expect(page.locator("#status")).to_contain_text("Live")
        expect(page.locator("#banner")).to_be_empty()
        page.get_by_label("text").fill("kept")
        expect(page.locator("#findings")).to_contain_text("process-state")

        file.write_text(SERVER.format(body='"Count its letters."; return len(text)'))
        expect(page.locator("#item")).to_contain_text("Count its letters.")
        expect(page.locator("#findings")).to_contain_text("No findings")
        expect(result_of(call(page)).locator("pre")).to_have_text("4")
    expect(page.locator("#banner")).to_contain_text("has stopped")
