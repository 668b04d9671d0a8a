"""People at work on the live page, alone and beside each other."""

import json
import re

from playwright.sync_api import expect

from tests.monitoring.browsing import (
    fail_suspects_once,
    held_back,
    row_of,
    sign_in,
    switch_while_disconnected,
    visit,
)
from tests.monitoring.watching import lessons, payments
from tests.server import serving
from tests.support import streamnb, wait_for


def labels_of(server, model, id):
    history = server.http.get("/v1/why", params={"model": model, "id": id}).json()["history"]
    return [(given["label"], given["source"]) for given in history]


def test_quick_clicks_all_count_and_taking_back_goes_one_step_even_after_a_flood(page, server):
    model = {"model": "clicks"}
    server.post({"id": "first", "text": "unheard of", **model})
    server.post({"id": "second", "text": "nor this", **model})
    visit(page, server, **model)
    row = row_of(page, "unheard of")
    row_of(page, "nor this").get_by_label("Another label").fill("e")
    page.keyboard.press("Enter")
    expect(row.locator("button[value=e]")).to_be_visible()  # a class that came after the verdict
    server.post_all(lessons(100, "abcd", **model))
    expect(row.locator(".classes button")).to_have_count(5)

    with held_back(page, "**/v1/events"):
        row.locator("button[value=d]").click()
        row.locator("button[value=c]").click()
        expect(row.get_by_role("status")).to_have_text("Saving c…")
    expect(row.get_by_role("status")).to_have_text("Corrected to c.")
    assert labels_of(server, "clicks", "first") == [("d", "live-page"), ("c", "live-page")]

    server.post_all({"text": f"flood{n}", **model} for n in range(150))
    page.reload()
    page.get_by_role("link", name="Your labels").click()
    expect(page.locator("#my-lessons .link")).to_have_text(["unheard of", "nor this"])
    row = row_of(page, "unheard of", "#my-lessons")
    row.get_by_text("Take it back").click()
    expect(row.get_by_role("status")).to_have_text("Taken back. It is d (by live-page) again.")
    assert labels_of(server, "clicks", "first") == [("d", "live-page")]
    row.get_by_text("Take it back").click()
    expect(row.get_by_role("status")).to_have_text("Taken back. It has no label.")

    for label, source in ("a", "live-page"), ("b", "colleague"):
        server.post({"id": "first", "label": label, "source": source, **model})
    row.locator("button[value=c]").click()
    expect(row.get_by_role("status")).to_have_text("Now c, in place of b (by colleague).")
    row.get_by_text("Take it back").click()
    expect(row.get_by_role("status")).to_contain_text("with 1 earlier label of yours. It is b")


def test_why_follows_a_correction_and_leads_back_from_a_lesson(page, server):
    model = {"model": "traced"}
    server.post_all(lessons(100, **model))
    server.post({"id": "asked", "text": "worda please", **model})
    visit(page, server, view="history", text="please", **model)
    row_of(page, "worda please", "#verdicts").locator(".link").click()
    reasons = page.locator("#reasons")
    expect(reasons.locator(".deciding")).to_contain_text("worda")
    expect(page.locator("#back")).to_be_hidden()
    reasons.locator(".lessons .link").first.click()
    expect(reasons.locator(".name")).to_have_text("worda")
    page.click("#back")
    expect(reasons.locator(".name")).to_have_text("worda please")
    reasons.locator("button[value=b]").click()
    expect(reasons).to_contain_text("The model has changed since, and now says b")
    expect(reasons.locator("ol")).to_contain_text("b (by live-page)")
    expect(reasons.locator(".state")).to_have_text("Learned as b.")


def test_a_lost_connection_shows_no_other_models_figures_and_lists_come_back(page, server):
    server.post_all([*lessons(33, model="plain"), *lessons(44, model="beside")])
    visit(page, server, model="beside")
    expect(page.locator("#facts")).to_contain_text("44 lessons")
    expect(page.locator("#model option[value=plain]")).to_be_attached()
    switch_while_disconnected(page, "plain")
    expect(page.locator("#facts")).to_contain_text("33 lessons")

    fail_suspects_once(page)


def test_a_named_token_labels_under_its_name_and_is_offered_only_what_it_may_do(page, tmp_path):
    tokens = {
        "ann": {"token": "ann-key", "may": ["read", "teach"], "models": ["tickets"]},
        "guest": {"token": "guest-key", "may": ["read"]},
        "router": {"token": "router-key", "may": ["score"]},
    }

    with serving(tmp_path, http__token="all", http__tokens=json.dumps(tokens)) as server:
        server.post_all([*lessons(30, model="tickets"), *lessons(60, model="salaries")])
        server.post({"id": "t1", "model": "tickets", "text": "unheard of"})
        visit(page, server, model="salaries")
        sign_in(page, "router")
        expect(page.locator("#refused")).to_contain_text("'router' may not read")
        sign_in(page, "ann")
        expect(page.locator("#model option")).to_have_text(["tickets"])
        row_of(page, "unheard of").locator("button[value=a]").click()
        expect(page.locator("#unsure .state")).to_have_text("Learned as a.")
        assert labels_of(server, "tickets", "t1") == [("a", "ann")]
        page.get_by_role("link", name="Sources").click()
        expect(page.locator("#source-list")).to_contain_text("ann")
        expect(page.get_by_label("Undo ann")).to_be_hidden()
        expect(page.locator("#sources .not-kept")).to_contain_text("keep_subjects = true")

        page.click("#sign-out")
        sign_in(page, "guest")
        page.get_by_role("link", name="History").click()
        expect(page.locator("#verdicts .state").first).to_have_text("Labelled a (by ann)")
        assert page.locator("#verdicts .choices button:visible").count() == 0


def test_the_overview_leads_with_the_audited_precision_and_lists_the_audits(page, server):
    def unlabelled(count, prefix):
        events = list(lessons(count, prefix=prefix, model="audited"))
        return events, server.post_all(event | {"label": None} for event in events)

    def label(events):
        server.post_all(event | {"text": None} for event in events)

    visit(page, server, model="audited")
    expect(page.locator("#precision")).to_contain_text(
        re.compile("target 90%.*cannot be kept", re.S)
    )
    server.post_all(lessons(50, model="audited"))
    for round in range(3):
        label(unlabelled(100, f"round{round}-")[0])
    events, predictions = unlabelled(1000, "last")
    share = sum(p["status"] == "ok" and "audit" not in p for p in predictions) / 1000
    assert 0.5 < share < 1
    expect(page.locator("#nobody .figure")).to_contain_text(f"{share:.1%}")
    audits = page.locator("#unsure li .audit")  # under the pointer, the list waits for a click
    wait_for(lambda: page.click("#newer") or audits.count() == 20, "the audits")
    listed = server.http.get("/v1/review?model=audited").json()["events"]
    assert {event["id"] for event in listed} <= {p["id"] for p in predictions if p.get("audit")}

    label(event for event, p in zip(events, predictions, strict=True) if p.get("audit"))
    audited = server.models()["audited"]["precision"]["audited"]
    expect(page.locator("#precision .figure")).to_contain_text(f"{audited['precision']:.1%}")
    expect(page.locator("#precision")).to_contain_text(f"by {audited['labels']} labelled audits")
    assert server.http.get("/v1/review?model=audited").json() == {"events": []}


def test_why_shows_the_nearest_lessons_and_unusual_numbers_on_the_page_and_the_terminal(
    page, server
):
    server.post_all(event | {"model": "table"} for event in payments(300))
    features = {"amount": 900, "shop": "d", "card": "new"}
    server.post({"id": "large", "model": "table", "features": features})
    answer = server.http.get("/v1/why?model=table&id=large").json()
    [note] = [field["note"] for field in answer["explanation"]["fields"] if "note" in field]
    nearest = answer["nearest"][0]["id"]
    visit(page, server, model="table", view="history", text="large")
    page.locator("#verdicts .link").click()
    expect(page.locator("#reasons")).to_contain_text(note)
    expect(page.locator("#reasons .lessons").first.locator(".link").first).to_have_text(nearest)
    printed = streamnb("why", "large", "--model", "table", "--state", server.state).stdout
    assert note in printed and nearest in printed.partition("most like it")[2]
