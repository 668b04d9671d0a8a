"""Lessons and the reasons for a verdict, as people read them on a terminal."""

import shlex
import sys
from collections import Counter, defaultdict
from datetime import datetime
from textwrap import fill
from typing import Any

from streamnb.cli.common import printable, show_rows
from streamnb.readings import LETTERS, PAIRS

Facts = dict[str, Any]
_FIELDS, _WORDS, _BAR = 6, 5, 12
_SUBJECT, _WIDTH = 48, 96  # characters
_ABOUT = {"subject": "Subject", "sender": "From", "recipients": "To", "message_id": "Message-ID"}
_USUAL = ", and usual for "  # in a note on a number that fits one of the two classes
_STATUS = {"ok": "", "unsure": ", unsure", "warming_up": ", while warming up"}


def lessons_table(lessons: list[Facts]) -> None:
    models = {lesson["model"] for lesson in lessons} != {"default"}
    rows = [["Labelled", *["Model"] * models, "Id", "Label", "Source", ""]]
    for lesson in lessons:
        facts = [*[lesson["model"]] * models, lesson["id"], _label(lesson), lesson["source"]]
        rows.append([_when(lesson["time"]), *facts, _joined(_subject(lesson), _remarks(lesson))])
    _table(rows, indent="")


def show_why(answer: Facts) -> None:
    given, now = answer["prediction"], answer["now"]
    _heading(f"{given['id']}, in model {given['model']}")
    if about := [[name, answer[key]] for key, name in _ABOUT.items() if key in answer]:
        _table(about)
        print()
    when = f" on {_when(answer['scored'])}" if answer["scored"] else ""
    at = "" if given["version"] is None else f" at version {given['version']:,}"
    origin = f"given{when}{at}" if answer["stored"] else "now; it was never scored"
    rows = [["Verdict", _verdict(given), origin]]
    if (
        changed := answer["stored"]
        and now["label"] is not None
        and _verdict(now) != _verdict(given)
    ):
        rows.append(["Today", _verdict(now), f"at version {now['version']:,}"])
    for number, vote in enumerate(answer["history"], 1):
        old = "" if number == len(answer["history"]) else ", overridden"
        by = f"by {vote['source']}" + (f" on {_when(vote['time'])}" if vote["time"] else "")
        rows.append(["Labelled" if number == 1 else "", _label(vote), by + old])
    _table([*rows, *[["Labelled", "by nobody", ""]] * (not answer["history"])])
    if len(verdicts := answer.get("verdicts", [])) > 1 or any(kept["words"] for kept in verdicts):
        _show_verdicts(verdicts, given["model"])
    if explanation := answer["explanation"]:
        _show_evidence(explanation, "Today, for" if changed else "For")
    for note in answer.get("notes", ()):  # a worker of an older release has none
        print(fill(printable(note), _WIDTH, initial_indent="  ", subsequent_indent="  "))
    if answer.get("nearest"):
        _show_nearest(answer["nearest"])
    if answer["lessons"]:
        _show_teachers(answer["lessons"], given)


def _show_verdicts(verdicts: list[Facts], model: str) -> None:
    print()
    _heading("Its verdicts, the newest first, and the words that decided them")
    rows = []
    for verdict in verdicts:
        whom = verdict["source"] or verdict.get("recipients")
        where = _joined(
            f"for {whom}" if whom else "", f"in {verdict['model']}" * (verdict["model"] != model)
        )
        rows.append([_when(verdict["time"]), _verdict(verdict), where, ", ".join(verdict["words"])])
    _table(rows)


def _show_evidence(explanation: Facts, lead: str) -> None:
    """A text's word pairs and letter groups are shown with its words."""
    scores: Counter[str] = Counter()
    words: dict[str, list[Facts]] = {}
    for field in explanation["fields"]:
        name = field["field"].removesuffix(PAIRS).removesuffix(LETTERS)
        scores[name] += field["score"]
        words.setdefault(name, []).extend(field["terms"])
    notes = {field["field"]: field["note"] for field in explanation["fields"] if "note" in field}
    strongest = sorted(scores.items(), key=lambda item: -abs(item[1]))[:_FIELDS]
    rows, most = [], abs(strongest[0][1]) or 1
    for name, score in (own for own in strongest if abs(own[1]) >= 0.05):
        terms = sorted(
            (t for t in words[name] if t["score"] * score > 0), key=lambda t: -abs(t["score"])
        )
        spelled = list(dict.fromkeys(term["term"] for term in terms))[:_WORDS]
        bar = ("+" if score > 0 else "-") * max(round(_BAR * abs(score) / most), 1)
        rows.append([f"{score:+5.1f}", bar, name, notes.get(name) or ", ".join(spelled)])
    # A number that is far from both classes counts for neither, but it is worth a look.
    shown = {row[2] for row in rows}
    odd = [name for name, note in notes.items() if name not in shown and _USUAL not in note]
    rows += [[f"{scores[name]:+5.1f}", "", name, notes[name]] for name in odd[:_FIELDS]]
    print()
    _heading(f"{lead} {explanation['label']} (+) and for {explanation['against']} (-), in log odds")
    _table(rows or [["nothing either way"]])


def _show_nearest(lessons: list[Facts]) -> None:
    print()
    _heading("The lessons that are most like it")
    rows = [["Distance", "Id", "Label", "Source", "Labelled", ""]]
    for lesson in lessons:
        facts = [lesson["id"], _label(lesson), lesson["source"], _when(lesson["time"])]
        rows.append(
            [f"{lesson['distance']:.2f}", *facts, _joined(_subject(lesson), _remarks(lesson))]
        )
    _table(rows)


def _show_teachers(lessons: list[Facts], given: Facts) -> None:
    print()
    _heading(f"The lessons that did most for {given['label']}")
    rows = [["Share", "Id", "Label", "Source", "Labelled", ""]]
    for own in lessons:
        id = own["id"] if own["model"] == given["model"] else f"{own['id']} ({own['model']})"
        said = _joined(_subject(own), ", ".join(own["words"]), _remarks(own))
        rows.append(
            [f"{own['score']:+5.2f}", id, _label(own), own["source"], _when(own["time"]), said]
        )
    _table(rows)
    shares: dict[str, float] = defaultdict(float)  # one lesson can outweigh all the others
    for own in lessons:
        shares[own["source"]] += own["score"]
    source = max(shares, key=shares.__getitem__)
    if (part := shares[source] / sum(shares.values())) > 0.5 and source != "default":
        print()
        print(printable(f"  {part:.0%} of that came from {source}. All that it taught:"))
        print(printable(f"  streamnb lessons --source {shlex.quote(source)}"))


def _verdict(prediction: Facts) -> str:
    if (label := prediction["label"]) is None:
        return "none: the model had no lessons"
    if rule := prediction.get("rule"):
        return f"{label}, by the rule {rule}"
    p = prediction["probabilities"].get(label, 0)
    share = "over 99.9%" if p >= 0.9995 else f"{p:.1%}"
    unfamiliar = ", like no lesson" if prediction.get("unfamiliar") else ""
    return f"{label}, {share}{_STATUS[prediction['status']]}{unfamiliar}"


def _subject(lesson: Facts) -> str:
    if not (subject := lesson.get("subject")):
        return ""
    return f'"{subject}"' if len(subject) <= _SUBJECT else f'"{subject[:_SUBJECT]}…"'


def _joined(*remarks: str) -> str:
    return "; ".join(filter(None, remarks))


def _label(vote: Facts) -> str:
    return "(forgotten)" if vote["label"] is None else str(vote["label"])


def _remarks(lesson: Facts) -> str:
    earlier = [f"{_label(vote)} by {vote['source']}" for vote in lesson["history"][:-1]]
    before = [f"before: {', '.join(earlier[-3:])}"] if earlier else []
    return "; ".join([*["suspect"] * lesson["suspect"], *before])


def _when(time: str | None) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}" if time else "(no date)"


def _heading(text: str) -> None:
    print(f"\033[1m{printable(text)}\033[0m" if sys.stdout.isatty() else printable(text))


def _table(rows: list[list[str]], indent: str = "  ") -> None:
    show_rows(rows, words=range(len(rows[0])), indent=indent, cut=True)
