import json
import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest
from playwright.sync_api import sync_playwright

from tests.monitoring.browsing import PATIENCE_MS
from tests.support import COMMAND, environment, lines, program, streamnb

MARKUP = "<img src=x>\x1b[31m"
LONG = "balance_not_updated_after_cheque_or_cash_deposit"
# Figures that a table's box cuts off, and writing that is drawn smaller than 10 pixels.
HARD_TO_READ = """() => [
  ...[...document.querySelectorAll("section:not(.matrix) .scroll")]
    .filter(box => box.scrollWidth > box.clientWidth),
  ...[...document.querySelectorAll("text, th")].filter(text => text.checkVisibility()
    && parseFloat(getComputedStyle(text).fontSize)
      * (text.ownerSVGElement?.getScreenCTM().a ?? 1) < 10),
].map(element => element.textContent.slice(0, 50))"""


def events(classes, each=12):
    return lines(
        {"text": f"word{at}", "label": c} for _ in range(each) for at, c in enumerate(classes)
    )


def test_mail_folders_are_evaluated_and_nothing_is_left_behind(tmp_path, monkeypatch):
    for day in range(1, 21):
        folder, words = [("ham", "lunch notes"), ("spam", "cheap pills")][day % 2]
        (tmp_path / folder).mkdir(exist_ok=True)
        message = f"Date: {day} Jan 2024 10:00 +0000\nSubject: {words}\n\n{words}\n"
        (tmp_path / folder / f"{day}.eml").write_text(message)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    done = streamnb("evaluate", "ham", "spam", model__kind="classic")
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["streamnb", "90.00%", "2"] in rows  # only the first of each class is missed
    assert ["Repeat", "the", "last", "label", "0.00%", "20"] in rows
    assert ["ham", "9", "1", "0"] in rows
    assert "labelled by folder: ham, spam" in done.stderr
    assert sorted(os.listdir()) == ["ham", "spam"]


def test_wrong_events_are_listed_with_their_places_and_similar_classes_are_named():
    wrong = '{"id": "x", "text": "word0", "label": "A"}\n'
    done = streamnb("evaluate", "--list-errors", stdin=events("ab") + wrong)
    rows = [line.split()[:8] for line in done.stdout.splitlines()]
    assert ["standard", "input", "line", "25", "x", "A", "a", "ok"] in rows
    assert "'A'" in done.stderr


def test_a_rejected_event_is_named_and_the_others_are_graded():
    done = streamnb("evaluate", "--json", stdin="{\n" + events("ab"), expect=1)
    summary = json.loads(done.stdout)
    assert (summary["events"], summary["not_graded"]["rejected"]) == (24, 1)
    assert "standard input line 1: rejected: not JSON" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "no event has a label"),
        (["--label-fraction", 10], "--label-fraction must be"),
        (["--html", "absent/report.html"], "cannot write absent/report.html"),
    ],
)
def test_what_cannot_be_evaluated_says_why(flags, cause):
    assert cause in streamnb("evaluate", *flags, stdin='{"text": "a"}', expect=2).stderr


def test_the_report_is_written_even_if_nobody_reads_the_table(tmp_path):
    unread, output = os.pipe()
    os.close(unread)
    command = [*COMMAND, "evaluate", "--html", tmp_path / "report.html"]
    settings = environment() | {"PYTHONUNBUFFERED": "1"}
    subprocess.run(command, input=events("ab").encode(), stdout=output, env=settings)
    os.close(output)
    assert "24 events of 2 classes" in (tmp_path / "report.html").read_text()


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "a.jsonl").write_text(events("ab"))
    ours, theirs = pty.openpty()
    command, settings = [*COMMAND, "evaluate", "a.jsonl"], environment() | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    bar = shown.decode().partition("each predicted")[0]
    assert "━" in bar
    assert "100%" in bar


@pytest.mark.parametrize(("count", "plots"), [(1, 2), (2, 4), (100, 3)])
def test_the_report_stands_alone_fits_a_phone_and_shows_labels_as_text(tmp_path, count, plots):
    report, classes = tmp_path / "report.html", [MARKUP, *(f"{LONG}{n}" for n in range(1, count))]
    done = streamnb("evaluate", "--list-errors", "--html", report, stdin=events(classes))
    assert "\x1b" not in done.stdout
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 380, "height": 800})
        page.set_default_timeout(PATIENCE_MS)
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report.as_uri())
        assert requests == [report.as_uri()]
        assert page.locator("img, script").count() == 0
        assert MARKUP in page.locator("td").all_text_contents()
        assert page.locator("svg[role=img]:visible").count() == plots
        assert not re.search(r"\b(nan|inf)\b", page.content())
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        for width in (380, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(HARD_TO_READ) == []
        matrix = page.locator("section", has_text="Confusion matrix").locator("td:not(.word)")
        assert sum(int(n or 0) for n in matrix.all_text_contents()) == 12 * count - (count > 8)
        assert page.locator(".errors tbody tr").count() >= count  # the first of each class
        ink = "getComputedStyle(document.body).color"
        light = page.evaluate(ink)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(ink) != light


def test_a_report_replaces_an_earlier_one_and_nothing_else(tmp_path):
    (data := tmp_path / "a.jsonl").write_text(events := '{"text": "a", "label": "a"}\n')
    for _ in range(2):
        streamnb("evaluate", "--html", tmp_path / "report.html", data)
    assert "not a report" in streamnb("evaluate", "--html", data, stdin=events, expect=2).stderr
    assert data.read_text() == events
