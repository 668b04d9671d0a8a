"""The live page on real mail traffic: through spamd on Kafka, and through IMAP."""

import re
import shlex

import pytest
from playwright.sync_api import expect

from tests.monitoring import sites
from tests.monitoring.browsing import (
    fail_suspects_once,
    held_back,
    row_of,
    sign_in,
    switch_while_disconnected,
    visit,
)
from tests.monitoring.watching import lessons, payments
from tests.serve.mail import spamc
from tests.support import lines, streamnb, wait_for
from tests.transport.imap.user import JUNK


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with sites.on_kafka(tmp_path_factory.mktemp("states")) as site:
        yield site


@pytest.fixture(scope="module")
def imap(tmp_path_factory):
    with sites.on_imap(tmp_path_factory.mktemp("state")) as site:
        yield site


@pytest.fixture(params=["kafka", "imap"])
def site(request):
    """A test takes back what it has taught the model of mail."""
    return request.getfixturevalue(request.param)


def enter(page, site, name, **address):
    visit(page, site.server, **address)
    sign_in(page, name)


def test_a_named_token_labels_mail_in_quick_clicks_and_takes_back_one_at_a_time(page, site):
    subject = site.receive("ham")
    enter(page, site, "guest", model="default", view="history", text=subject)
    row = row_of(page, subject, "#verdicts")
    expect(row).to_contain_text("judged ham")
    expect(row.locator("button[value=spam]")).to_be_hidden()

    page.click("#sign-out")
    sign_in(page, "ann")
    with held_back(page, "**/v1/events"):
        row.locator("button[value=ham]").click()
        row.locator("button[value=spam]").click()
        expect(row.get_by_role("status")).to_have_text("Saving spam…")
    expect(row.get_by_role("status")).to_have_text("Corrected to spam.")

    site.receive("ham")
    page.reload()
    page.get_by_role("link", name="Your labels").click()
    expect(page.locator("#my-lessons .link")).to_have_text([subject])
    row = row_of(page, subject, "#my-lessons")
    for said in "It is ham (by ann) again.", "It has no label.":
        row.get_by_text("Take it back").click()
        expect(row.get_by_role("status")).to_have_text(f"Taken back. {said}")
    assert "ann" not in site.server.models()["default"]["sources"]


def test_why_explains_the_verdict_on_mail_follows_a_correction_and_leads_back(page, site):
    subject = site.receive("ham")
    enter(page, site, "ann", model="default", view="history", text=subject)
    row_of(page, subject, "#verdicts").locator(".link").click()
    reasons = page.locator("#reasons")
    expect(reasons.locator(".figure")).to_have_text(re.compile("^ham "))
    expect(reasons).to_contain_text("for ham (+)")
    lesson = reasons.locator(".lessons .link").first
    title = lesson.inner_text()
    lesson.click()
    expect(reasons.locator(".name")).to_have_text(title)
    page.click("#back")
    expect(reasons.locator(".name")).to_have_text(subject)

    reasons.locator("button[value=spam]").click()
    expect(reasons.locator("ol")).to_contain_text("spam (by ann)")
    expect(reasons).to_contain_text("The model has changed since")
    expect(reasons).to_contain_text("for ham (+)")
    reasons.get_by_text("Take it back").click()
    expect(reasons).not_to_contain_text("spam (by ann)")


def test_each_model_has_its_own_events_and_figures_also_when_the_connection_is_lost(page, site):
    server, subject = site.server, site.receive("ham")
    server.post_all([*lessons(400, model="busy"), {"id": "odd", "model": "busy", "text": "odd"}])
    for model, count in ("further", 31), ("furthest", 41):  # past monitoring.models
        server.post_all(lessons(count, model=model))
    wait_for(lambda: "busy" in server.http.get("/v1/live/models").json(), "the model")
    enter(page, site, "ann")
    expect(page.locator("#model")).to_have_value("busy")
    expect(page.locator("#unsure .link")).to_have_text(["odd"])
    page.select_option("#model", "default")
    expect(row_of(page, subject)).to_be_visible()
    expect(row_of(page, "odd")).to_have_count(0)

    page.select_option("#model", "further")
    expect(page.locator("#window")).to_have_text("over the last 30 labels")
    switch_while_disconnected(page, "furthest")
    expect(page.locator("#window")).to_have_text("over the last 40 labels")


def test_mail_is_sound_input_and_an_alarm_or_a_failed_list_passes_with_its_cause(page, site):
    def score(events, **changed):
        site.server.post_all(
            {"model": "fraud", "features": e["features"] | changed} for e in events
        )

    subject = site.receive("ham")
    site.server.post_all(lessons(33, model="plain"))
    site.server.post_all(event | {"model": "fraud"} for event in payments(200))
    score(payments(60), amount="9")
    enter(page, site, "ann", model="default")
    expect(row_of(page, subject)).to_be_visible()
    expect(page.locator("#faults")).to_contain_text("No field was missing")
    expect(page.locator("#alarm")).to_be_hidden()
    page.select_option("#model", "fraud")
    expect(page.locator("#alarm")).to_be_visible()
    score(payments(50))
    expect(page.locator("#alarm")).to_be_hidden()

    page.select_option("#model", "plain")
    expect(page.locator("#facts")).to_contain_text("33 lessons")
    fail_suspects_once(page)


def test_the_first_command_teaches_this_worker_and_a_trial_tells_mail_from_text(
    page, site, tmp_path
):
    enter(page, site, "guest", model="new one")
    expect(page.locator("#teach-by-run")).to_contain_text("streamnb run")
    _, *arguments, file = shlex.split(page.inner_text("#teach-by-run"))
    (tmp_path / file).write_text(lines(lessons(7)))
    streamnb(*arguments, tmp_path / file)
    expect(page.locator("#facts")).to_contain_text("7 lessons")

    page.select_option("#model", "default")
    expect(page.locator("#reads")).to_have_value("mail")
    for pasted, shown in (
        ("Sender: x@example.org\n\ncheap casino pills", "^spam .*1 header and a body"),
        ("To: whom it may concern, cheap casino pills", "^spam .*without headers.*casino"),
        ("From: x@example.org\nDate: 1 May 2026 10:00", "no body.*No word was read"),
    ):
        page.fill("#message", pasted)
        page.click("#ask button")
        expect(page.locator("#verdict")).to_have_text(re.compile(shown))


def test_a_message_that_imap_junked_is_explained_and_put_back_by_whoever_may(page, imap):
    def moves():
        listed = imap.server.http.get("/v1/live/moves").json()
        return {move["subject"]: move["state"] for move in listed}

    spam = imap.receive("spam", To="Ann <ann@home.example>")
    wait_for(lambda: moves().get(spam) == "filed", "the filing")
    assert imap.user.folders_of(spam) == [JUNK]
    enter(page, imap, "ann", model="default", view="history", text="ANN@home")
    expect(row_of(page, spam, "#verdicts").first).to_contain_text("judged spam")
    page.get_by_role("link", name="Moves").click()
    row = row_of(page, spam, "#move-list")
    expect(row).to_contain_text(f"spam@example.org · Moved to {JUNK}: it looks like spam")
    expect(row.get_by_text("Put it back")).to_be_hidden()
    row.locator(".link").click()
    expect(page.locator("#reasons .deciding")).to_contain_text(
        re.compile("casino|pills|prize|spam")
    )
    expect(page.locator("#reasons .lessons")).to_contain_text(re.compile(r"spam\d{3}x"))
    page.keyboard.press("Escape")

    page.click("#sign-out")
    sign_in(page, "admin")
    row.get_by_text("Put it back").click()
    expect(row).to_contain_text("It is back in the inbox")
    assert imap.user.folders_of(spam) == ["INBOX"]
    page.get_by_role("link", name="History").click()
    expect(row_of(page, spam, "#verdicts").first).to_contain_text("Labelled ham (by imap:")


def test_on_kafka_the_page_follows_mail_that_is_labelled_and_erased_through_another_worker(
    page, kafka
):
    ours, other, mail = kafka.server, kafka.other, kafka.mail("spam", "Private matter")
    enter(page, kafka, "ann", model="default", view="history")
    expect(page.locator("#facts")).to_contain_text("60 lessons")
    assert spamc(ours, "-y", "-u", "leaver", stdin=mail) == b"STREAMNB_SPAM"
    spamc(other, "-L", "ham", "-u", "leaver", stdin=mail)
    expect(page.locator("#facts")).to_contain_text("61 lessons")
    page.get_by_label("Source", exact=True).fill("leaver")
    page.keyboard.press("Enter")
    row = row_of(page, "Private matter", "#verdicts")
    expect(row).to_contain_text("Labelled ham (by leaver)")
    row.locator("button[value=spam]").click()
    expect(row).to_contain_text("Now spam, in place of ham (by leaver).")
    wait_for(lambda: "ann" in other.models()["default"]["sources"], "the label")
    row.get_by_text("Take it back").click()
    expect(row).to_contain_text("It is ham (by leaver) again.")

    streamnb("erase", "--source", "leaver", "--state", other.state)
    expect(page.locator("#facts")).to_contain_text("60 lessons")
    for file in ours.state / "history.db", other.state / "history.db":
        wait_for(lambda file=file: b"Private matter" not in file.read_bytes(), "the erasure")
    page.reload()
    expect(page.locator("#verdicts")).to_contain_text("No recent verdict matches")

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#lag")).to_contain_text("events unread")
    kafka.broker.pause()
    try:
        expect(page.locator("#status")).to_have_text("Not ready")
        expect(page.locator("#problem")).to_contain_text("Kafka")
        assert "streamnb_ready 0" in ours.http.get("/metrics").text
    finally:
        kafka.broker.resume()
    expect(page.locator("#status")).to_have_text("Ready")
