"""Changes to a whole model on the live page, embedded and on Kafka."""

import json

import pytest
from playwright.sync_api import expect

from tests.broker import cluster
from tests.monitoring.browsing import row_of, visit
from tests.monitoring.watching import lessons
from tests.serve.mail import message, spamc, train
from tests.server import serving
from tests.support import streamnb, wait_for


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def worker(request, tmp_path_factory):
    if request.param == "embedded":
        yield request.getfixturevalue("server")
        return
    state, models = tmp_path_factory.mktemp("state"), json.dumps({"site:*": {"parent": "site"}})
    with cluster() as broker:
        settings = broker.settings() | {"models": models, "monitoring__keep_subjects": True}
        with serving(state, spamd=True, **settings) as server:
            yield server


def confirm(page, preview, done):
    expect(page.locator("#preview")).to_contain_text(preview)
    page.click("#go-on")
    expect(page.locator("#preview")).to_contain_text(done)
    page.keyboard.press("Escape")


def test_undo_covers_the_layers_and_holds_to_its_preview(page, worker):
    def interns(count, model, prefix):
        return lessons(count, prefix=prefix, model=model, source="intern")

    worker.post_all([*lessons(50, model="site"), *interns(30, "site:ann", "a")])
    visit(page, worker, model="site", view="sources")
    page.get_by_role("button", name="intern", exact=True).click()
    expect(page.locator("#source-lessons li").last).to_contain_text("site:ann")
    page.get_by_label("Undo intern").click()
    expect(page.locator("#preview")).to_contain_text("That includes 1 layer")
    worker.post_all(interns(40, "site", "more"))
    confirm(page, "would go for good", "Nothing was changed")
    assert worker.models()["site:ann"]["sources"] == {"intern": 30}
    page.get_by_label("Undo intern").click()
    confirm(page, "would go for good", "Took back")
    assert not any("intern" in model["sources"] for model in worker.models().values())
    expect(page.locator("#source-list")).not_to_contain_text("intern")


def test_the_second_of_two_who_promote_changes_nothing_and_a_rollback_is_called_one(page, worker):
    worker.post_all(lessons(40, model="rival"))
    streamnb("challenge", "--state", worker.state, "--model", "rival", "--set", "window=30")
    number = worker.models()["rival"]["challenger"]["number"]
    visit(page, worker, model="rival", view="challenger")
    page.get_by_role("button", name="Promote…").click()
    colleague = worker.http.post("/v1/promote", params={"model": "rival", "challenger": number})
    assert colleague.json()["rollback"] is False
    confirm(page, "The two change places", "Nothing was changed")
    assert worker.models()["rival"]["settings"]["window"] == 30
    page.get_by_role("button", name="Roll back…").click()
    confirm(page, "The two change places", "Rolled back")
    assert worker.models()["rival"]["challenger"]["settings"]["window"] == 30
    expect(page.locator("#promote")).to_have_text("Promote…")


def test_classes_are_renamed_merged_and_retired_after_a_preview(page, worker):
    def classes():
        return worker.models()["topics"]["classes"]

    def rename(old, new):
        page.get_by_label(f"New name for {old}", exact=True).fill(new)
        page.keyboard.press("Enter")

    worker.post_all({"model": "topics", "text": f"word{c}", "label": c} for c in "abcd" * 10)
    worker.post({"model": "topics", "id": "asked", "text": "worda please"})
    visit(page, worker, model="topics", view="classes")
    rename("a", "first")
    confirm(page, "10 lessons of a would be called first", "Renamed")
    rename("b", "c")
    expect(page.locator("#question")).to_have_text("Merge b into c?")
    assert classes() == {"first": 10, "b": 10, "c": 10, "d": 10}
    confirm(page, "would join those of c", "Merged")
    page.get_by_label("Retire d").click()
    expect(page.locator("#preview")).to_contain_text("10 lessons would be taken out")
    worker.post({"model": "topics", "text": "wordd", "label": "d"})
    confirm(page, "10 lessons", "Nothing was changed")
    page.get_by_label("Retire d").click()
    confirm(page, "11 lessons", "Retired d")
    assert classes() == {"first": 10, "c": 20}
    expect(page.locator("#class-list .clip")).to_have_text(["c", "first"])
    page.get_by_role("link", name="History").click()
    expect(row_of(page, "worda please", "#verdicts")).to_contain_text("judged first")


def test_an_open_list_no_longer_teaches_a_class_that_a_colleague_renamed_or_retired(page, worker):
    model = {"model": "moving"}
    worker.post_all(lessons(60, "abc", **model))
    worker.post({"id": "asked", "text": "unheard of", **model})
    visit(page, worker, **model)
    row = row_of(page, "unheard of")
    row.hover()
    worker.http.post("/v1/rename", params={"old": "a", "new": "first", **model})
    worker.http.post("/v1/retire", params={"label": "b", **model})
    for former in "ab":
        expect(row.locator(f"button[value={former}]")).to_be_disabled()
        row.locator(f"button[value={former}]").click(force=True)
    row.locator("button[value=c]").click()
    expect(row.get_by_role("status")).to_have_text("Learned as c.")

    worker.post_all(lessons(5, "b", prefix="again", **model))
    page.reload()
    expect(row.locator("button[value=b]")).to_be_enabled()


@pytest.mark.parametrize("source", ["intern", "live-page"])
def test_a_suspect_label_is_confirmed_and_leaves_the_list(page, worker, source):
    model = {"model": f"checked by {source}"}
    worker.post_all(lessons(200, **model))
    worker.post({"id": "odd", "text": "worda", "label": "b", "source": source, **model})
    visit(page, worker, view="suspects", **model)
    row = page.locator("#suspect-lessons li")
    row.get_by_text("Confirm b").click()
    expect(row.get_by_role("status")).to_contain_text("Confirmed as b.")
    if source == "intern":
        expect(row.get_by_role("status")).to_contain_text("stays if intern is undone")
    assert worker.http.get("/v1/lessons", params=model | {"suspect": True}).json()["lessons"] == []
    row.get_by_text("Take it back").click()
    expect(row.get_by_role("status")).to_contain_text(f"It is b (by {source}) again")
    page.reload()
    expect(row).to_have_count(1)


def test_mail_that_spamd_scanned_for_two_users_is_found_and_explained_for_each(page, worker):
    train(worker)
    mail = (
        b"Subject: Gro\xc3\x9fe offer\nMessage-ID: <twice@mx>\n\n"
        + message("spam", 1).partition(b"\n\n")[2]
    )
    for user in "ann", "bob":
        spamc(worker, "-y", "-u", user, stdin=mail)
    wait_for(lambda: "default" in worker.http.get("/v1/live/models").json(), "the model")
    visit(page, worker, model="default", view="history", text="offer GROSSE twice@mx")
    rows = row_of(page, "Große offer", "#verdicts")
    expect(rows).to_contain_text(["for bob · judged spam", "for ann · judged spam"])
    rows.last.locator(".link").click()
    expect(page.locator("#reasons .deciding span").first).to_be_visible()
    expect(page.locator("#reasons ol li")).to_contain_text(["for bob", "for ann"])
