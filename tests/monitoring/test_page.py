"""The live page, in Chromium, on real workers."""

import json
import re
import signal
import subprocess

from playwright.sync_api import expect

from tests.monitoring.browsing import DESKTOP, MARKUP, PHONE, places, row_of, visit
from tests.monitoring.watching import drifting, lessons, payments
from tests.server import serving
from tests.support import COMMAND, environment, streamnb, wait_for

# Opens the history, and types into its search before the worker can have answered.
TYPE_AT_ONCE = """text => {
  document.querySelector("[data-view=history]").click();
  document.querySelector("#search [name=text]").value = text;
}"""


def test_an_empty_model_says_what_to_do_and_nothing_moves_as_the_page_fills(page, server):
    policy = visit(page, server, model="new one").headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    first_command = f"streamnb run --state={server.state} --model='new one' events.jsonl"
    expect(page.locator("#teach-by-run")).to_have_text(first_command)
    assert not re.search("%|NaN|undefined|null", page.inner_text("main"))
    before = {
        size["width"]: page.set_viewport_size(size) or places(page) for size in (PHONE, DESKTOP)
    }

    events = drifting(model="new one")
    pairs = zip(events, server.post_all(events), strict=True)
    right = [prediction["label"] == event["label"] for event, prediction in pairs][1:]
    expect(page.locator("#scores")).to_contain_text(f"{sum(right) / len(right):.1%}")
    expect(page.locator("#curve .drift")).to_have_count(1)
    assert sum(map(int, page.locator("#confusion .hit").all_inner_texts())) == sum(right)
    expect(page.locator("#weights")).to_contain_text("text")
    expect(page.locator("#mix .fill")).to_have_count(2)
    expect(page.locator("#reads")).to_have_value("text")

    def is_moving():
        server.post_all([{"model": "new one", "text": "worda", "label": "A"}, {"txet": "?"}])
        figures = page.locator("#throughput .figure, #latency .figure").all_inner_texts()
        return all(re.match(r"[\d.]*[1-9]", figure) for figure in figures)

    wait_for(is_moving, "throughput and latency")
    expect(page.locator("#rejected")).to_contain_text("invalid")
    expect(page.locator("#lookalikes")).to_contain_text("differ only in case")
    for size in PHONE, DESKTOP:
        page.set_viewport_size(size)
        assert places(page) == before[size["width"]]


def test_labels_are_given_and_taken_back_with_the_keyboard_and_markup_stays_text(page, server):
    def classes():
        return server.models()[MARKUP]["classes"]

    server.post_all(lessons(100, ["a", MARKUP], model=MARKUP))
    event = {"id": MARKUP, "model": MARKUP}
    server.post(event | {"text": {"subject": MARKUP, "body": MARKUP}})
    before = classes()
    page.set_viewport_size(PHONE)
    visit(page, server, model=MARKUP)
    row = row_of(page, MARKUP).last
    state, take_back = row.get_by_role("status"), row.get_by_text("Take it back")
    expect(page.locator("#confusion")).to_contain_text(MARKUP)
    expect(page.locator("#model")).to_have_value(MARKUP)
    expect(page.locator("#class-names option")).to_have_count(2)

    row.locator("button[value=a]").focus()
    still = places(page)
    server.post({"model": MARKUP, "features": {"newer": 1}})
    server.post(event | {"label": MARKUP, "source": "helpdesk"})
    expect(page.locator("#newer")).to_have_text("Show 1 newer")
    expect(state).to_have_text(f"Labelled {MARKUP} (by helpdesk)")
    page.keyboard.press("Enter")
    expect(state).to_have_text(f"Now a, in place of {MARKUP} (by helpdesk).")
    expect(state).to_have_class(re.compile("warn"))
    page.keyboard.press("Enter")
    expect(state).to_have_text("It was a already. Nothing changed.")
    assert classes() == before | {"a": before["a"] + 1}
    assert places(page) == still

    page.reload()
    take_back.press("Enter")
    expect(state).to_have_text(f"Taken back. It is {MARKUP} (by helpdesk) again.")
    expect(take_back).to_be_focused()
    assert classes() == before | {MARKUP: before[MARKUP] + 1}

    server.post(event | {"retract": True, "source": "helpdesk"})
    row.get_by_label("Another label").fill("typo")
    page.keyboard.press("Enter")
    expect(state).to_have_text("Learned as typo.")
    expect(page.locator("#confusion")).to_contain_text("typo")
    take_back.click()
    expect(page.locator("#confusion")).not_to_contain_text("typo")
    assert classes() == before
    page.reload()
    row.locator(".link").click()
    expect(page.locator("#reasons .name")).to_have_text(MARKUP)
    assert page.locator("img, main script, b b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_trial_reads_all_that_is_pasted_and_leaves_nothing(page, server):
    taught = "Subject: Hi\n\nworda"
    mails = ({"mail": f"Subject: Hi\n\n{e.pop('text')}"} | e for e in lessons(200, model="tried"))
    server.post({"model": "tried", "mail": taught, "label": "a"})
    server.post_all(mails)
    visit(page, server, model="tried")
    expect(page.locator("#facts")).to_contain_text("201 lessons")
    for reads, pasted, shown in (
        ("mail", taught, r"^a (>99\.9|9\d\.\d)%.*worda"),
        ("mail", "URGENT: wordb", "^b 9|^b >"),
        ("mail", "Re: worda\nDate: tomorrow\nthanks", "^a .*worda"),
        ("mail", "https://example.org/ wordb", "^b .*wordb"),
        ("mail", "Subject: Hi\nworda", "^a .*worda"),
        ("mail", "Sender: x@example.org\nSubject: Hi\n\nworda", "^a .*2 headers and a body"),
        ("mail", "Sender: x@example.org\n\nwordb", "^b .*1 header and a body"),
        ("mail", "Status: RO\nFrom: x@example.org\nSubject: Hi\n\nworda", "^a .*3 headers"),
        ("mail", "To: whom it may concern, wordb\n\nThanks", "^b .*without headers.*wordb"),
        ("mail", "To: x@example.org wordb", "^b .*without headers.*wordb"),
        ("mail", "From: x@example.org\nDate: 1 May 2026 10:00", "no body.*No word was read"),
        ("text", "worda", "unsure.*No word or value was read"),
        ("json", "{", "this is not JSON"),
        ("json", '{"txet": 1}', "did you mean 'text'"),
        ("json", json.dumps({"mail": "Subject: x\n\nworda", "label": "b"}), "^a .*worda"),
    ):
        page.select_option("#reads", reads)
        page.fill("#message", pasted)
        page.locator("#verdict").evaluate("box => box.replaceChildren()")  # it may match too
        page.click("#ask button")
        expect(page.locator("#verdict")).to_have_text(re.compile(shown))
    model = server.models()["tried"]
    assert (model["version"], model["pending_events"]) == (201, 0)
    assert server.http.get("/v1/review?model=tried").json() == {"events": []}


def test_a_trial_on_a_model_of_tickets_is_read_as_one_of_their_texts(page, server):
    for event in lessons(40, model="desk"):
        server.post(event | {"text": {"Details": event["text"], "Summary": "help"}})
    visit(page, server, model="desk")
    choices = page.locator("#reads option")
    expect(choices).to_have_text(["mail", "Details", "Summary", "a JSON event"])
    page.fill("#message", "wordb")
    page.click("#ask button")
    expect(page.locator("#verdict")).to_have_text(re.compile("^b .*Details.*wordb"))


def test_a_wrong_verdict_is_traced_to_a_source_which_is_undone_and_a_challenger_promoted(
    page, server
):
    model = {"model": "story"}
    server.post_all(lessons(200, **model))
    server.post({"id": "slip", "text": "worda", "label": "b", "source": "intern", **model})
    poison = {"text": "invoice", "label": "b", "source": "intern", **model}
    server.post_all(
        [*(poison | {"id": f"bad{n}"} for n in range(5)), poison | {"id": "e1", "text": None}]
    )
    server.post({"id": "junked", "text": "your invoice", **model})

    visit(page, server, model="new one")
    page.select_option("#model", "story")
    expect(page.locator("#facts")).to_contain_text("206 lessons")
    search = page.get_by_label("Id, subject or sender")
    with page.expect_response("**/v1/live/verdicts?*"):
        page.evaluate(TYPE_AT_ONCE, "your INVOICE")
    expect(search).to_have_value("your INVOICE")
    search.press("Enter")
    expect(page.locator("#verdicts li")).to_have_count(1)
    page.reload()
    row_of(page, "your invoice", "#verdicts").locator(".link").click()
    expect(page.locator("#reasons .bars").first).to_contain_text("invoice")
    expect(page.locator("#reasons .lessons")).to_contain_text("b (by intern)")
    page.locator("#reasons button[value=a]").click()
    expect(page.locator("#reasons .state")).to_have_text("Learned as a.")
    page.keyboard.press("Escape")
    expect(page.locator("#verdicts .state")).to_have_text("Labelled a (by live-page)")

    page.get_by_role("link", name="Suspects").click()
    expect(page.locator("#suspect-lessons li").first).to_contain_text("b (by intern)")
    page.get_by_role("link", name="Sources").click()
    page.get_by_role("button", name="intern", exact=True).click()
    expect(page.locator("#source-lessons li")).to_have_count(7)
    page.get_by_label("Undo intern").click()
    expect(page.locator("#preview")).to_contain_text(
        "7 labels would go for good: 6 lessons removed"
    )
    expect(page.locator("#cancel")).to_be_focused()
    assert "intern" in server.models()["story"]["sources"]
    page.click("#go-on")
    expect(page.locator("#preview")).to_contain_text("Took back 7 labels")
    expect(page.locator("#source-list")).not_to_contain_text("intern")
    page.keyboard.press("Escape")

    page.get_by_role("link", name="Challenger").click()
    expect(page.locator("#comparison")).to_contain_text("no challenger")
    streamnb("challenge", "--state", server.state, "--model", "story", "--set", "window=1")
    server.post_all(lessons(100, prefix="later", **model))
    expect(page.locator("#comparison")).to_contain_text(
        re.compile(r"100 labels.*more errors\. That is more than")
    )
    challenger = server.models()["story"]["challenger"]["digest"]
    page.click("#promote")
    page.dblclick("#go-on")
    expect(page.locator("#preview")).to_contain_text("Promoted")
    expect(page.locator("#comparison")).to_contain_text("fewer errors")
    assert server.models()["story"]["digest"] == challenger


def test_broken_input_and_a_hundred_classes_can_be_read_on_a_phone(page, server):
    server.post_all(e | {"model": "fraud"} for e in payments(200))
    server.post_all(
        {"model": "fraud", "features": e["features"] | {"amount": "9"}} for e in payments(60)
    )
    names = [f"card_payment_{n % 100}" for n in range(600)]
    server.post_all({"model": "many", "text": name, "label": name} for name in names)
    page.set_viewport_size(PHONE)
    visit(page, server, model="fraud")
    page.click("#alarm")
    expect(page.locator("#faults")).to_have_text(re.compile("^amountwrong type, now60"))
    expect(page.locator("#field-drift .past")).to_have_count(1)
    server.post_all({"model": "fraud", "features": e["features"]} for e in payments(50))
    expect(page.locator("#alarm")).to_be_hidden()
    expect(page.locator("#faults")).to_contain_text("wrong type, until")
    expect(page.locator("#reads")).to_have_value("json")
    page.select_option("#model", "many")
    expect(page.locator("#mix")).to_contain_text("and 92 smaller")
    expect(page.locator("#alarm")).to_be_hidden()
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
    assert page.locator("#confusion :is(th div, td)").evaluate_all(cut) == []
    server.post_all(lessons(40, ["inbox", "news", "receipts", "spam"], model="few"))
    page.select_option("#model", "few")
    expect(page.locator("#confusion")).to_contain_text("receipts")
    assert page.locator("#confusion, #confusion :is(th div, td)").evaluate_all(cut) == []


def test_the_page_is_locked_by_the_token_and_recovers_when_the_worker_is_back(page, tmp_path):
    with serving(tmp_path, http__token="sesame") as server:
        server.post({"id": "waits", "text": "?"})
        for path in "/metrics", "/v1/live", "/v1/live/verdicts", "/v1/live/why":
            assert page.request.get(server.url + path).status == 401
        elsewhere = {"Origin": "http://example.org"}
        assert (
            server.http.post("/v1/live/undo?model=default&source=x", headers=elsewhere).status_code
            == 403
        )
        page.goto(server.url)
        page.fill("#token", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#refused")).to_contain_text("refused")
        expect(page.locator("main")).to_be_hidden()
        wait_for(lambda: b"waits" in (tmp_path / "history.db").read_bytes(), "the queue on disk")
        server.http.get("/v1/review")  # it waits for the end of that write
        server.stop(signal.SIGKILL)
    page.fill("#token", "sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Disconnected")
    again = [*COMMAND, "serve", "--state", tmp_path, "--http", server.address]
    with subprocess.Popen(again, env=environment(http__token="sesame")) as worker:
        try:
            expect(page.locator("#status")).to_have_text("Ready")
            expect(row_of(page, "waits")).to_be_visible()
        finally:
            worker.terminate()
    expect(page.locator("#problem")).to_contain_text("The figures are from")
