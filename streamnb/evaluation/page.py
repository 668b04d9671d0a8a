"""The HTML report: one file, with no script and nothing from outside."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from streamnb.evaluation import plots, wording
from streamnb.evaluation.figures import Grades
from streamnb.evaluation.replay import Replay
from streamnb.evaluation.summary import Summary
from streamnb.evaluation.tables import Table, count

_STRETCHED_BELOW = 2  # (1-ROCA)% under which the ROC curve gets logit axes
_LISTED_ERRORS = 2000
_SHADED_CLASSES = 150  # the largest, in the confusion matrix


def page(replay: Replay, summary: Summary, origins: Sequence[str]) -> str:
    title = escape(", ".join(PurePath(origin).name or origin for origin in origins))
    tiles = "".join(
        f"<div><dt>{name}</dt><dd><b>{value}</b>{remark}</dd></div>"
        for name, value, remark in wording.headline(summary)
    )
    compared = _card(
        "Against guessing",
        "The baselines get the same labels, and no content.",
        _table(wording.comparison(summary)),
    )
    statuses = _card(
        "By status",
        "What is left if only <code>ok</code> verdicts are acted on.",
        _table(wording.statuses(summary)),
    )
    style = files("streamnb.evaluation").joinpath("page.css").read_text()
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>streamnb evaluation: {title}</title>
<style>{style}</style>
<header><p>streamnb evaluation</p><h1>{title}</h1><p>{wording.conditions(summary)}</p></header>
<dl>{tiles}</dl>
<main>
{compared}{statuses}
{_learning_curve(replay, summary)}
{_roc(replay.grades, summary)}{_reliability(replay.grades)}
{_classes(summary)}
{_thresholds(summary)}{_rare_classes(replay.grades, summary)}
{_errors(summary)}
</main>
</html>
"""


def _learning_curve(replay: Replay, summary: Summary) -> str:
    series: dict[str, Any] = {**replay.baselines_right, "model": replay.grades.right()}
    edges, stretched = plots.window_edges(summary["events"]), summary["accuracy"] > 0.9
    curves = "".join(
        f'<div class="{screen}">{plots.learning_curve(series, edges, stretched, width)}</div>'
        for screen, width in (("broad", 920), ("narrow", 440))
    )
    legend = "".join(
        f'<span><svg viewBox="0 0 26 8" width="26"><path class="line {style}" d="M0 4H26"/></svg>'
        f"{name}</span>"
        for style, name in ({"model": "streamnb"} | wording.BASELINE_NAMES).items()
    )
    text = f"Accuracy in each stretch of {count(edges[1], 'event')}."
    text += " The axis is stretched at the top." * stretched
    return _card("Learning curve", text, f'<p class="legend">{legend}</p>{curves}', "wide")


def _roc(grades: Grades, summary: Summary) -> str:
    if (curve := grades.roc()) is None:
        return _card("ROC curve", "There are too few kinds of outcome to draw one.", "")
    if (positive := grades.positive_class()) is None:
        text = "With more than two classes: how well confidence tells right guesses from wrong."
        titles, stretched = ("Wrong guesses accepted", "Right guesses accepted"), False
    else:
        negative = min(summary["classes"])
        text = "The trade that each threshold offers. Up and left is better."
        titles = (f"“{negative[:20]}” taken for “{positive[:20]}”", f"“{positive[:20]}” found")
        stretched = (summary["one_minus_roca_percent"] or 0) < _STRETCHED_BELOW
    text += " The axes are stretched at both ends." * stretched
    return _card("ROC curve", text, plots.roc(curve, titles, stretched))


def _reliability(grades: Grades) -> str:
    if not (bins := grades.quality.reliability()):
        return _card("Reliability", "The model made no guess.", "")
    text = "Honest probabilities lie on the diagonal; below it they are too sure. "
    return _card("Reliability", text + "Larger dots hold more events.", plots.reliability(bins))


def _thresholds(summary: Summary) -> str:
    if not (table := wording.thresholds(summary)).rows:
        return ""
    text = (
        "What acting on a class from each probability up would give. Coverage is the share of all "
        "events that are acted on."
    )
    return _card("Thresholds", text, _table(table), "wide thresholds")


def _rare_classes(grades: Grades, summary: Summary) -> str:
    text = "Each dot is a threshold, and the dashed line is chance. Up and right is better."
    cards = []
    for name in wording.rare_classes(summary):
        size = summary["classes"][name]["events"]
        plot = plots.precision_recall(grades.scores.points(name), size, size / summary["events"])
        cards.append(_card(f"Precision and recall of “{escape(name)}”", text, plot))
    return "".join(cards)


def _errors(summary: Summary) -> str:
    if not (table := wording.errors(summary)).rows:
        return ""
    text = "The surest first. At the top, it is often the label that is wrong."
    if len(table.rows) > _LISTED_ERRORS:
        text += f" These are the first {_LISTED_ERRORS:,}; <code>--json</code> has them all."
    shown = table._replace(rows=table.rows[:_LISTED_ERRORS])
    return _card("Wrong events", text, _table(shown), "wide long errors")


def _classes(summary: Summary) -> str:
    text = "Precision is the share of right guesses, recall the share of the class that was found."
    classes, confusion = _table(wording.classes(summary)), _table(wording.confusion(summary))
    axes = "Rows are true classes, and columns predicted ones."
    if unguessed := wording.unguessed(summary):
        axes += f" No guess was made for {count(unguessed, 'event')}, before the first lesson."
    if (number := len(summary["classes"])) <= wording.FULL_MATRIX:
        width = "wide" if number > 3 else ""
        return _card("Classes", text, classes, width) + _card(
            "Confusion matrix", axes, confusion, width
        )
    axes += " The largest come first; stronger colour is a larger share of the row. It scrolls."
    axes += f" Only {_SHADED_CLASSES} classes are shown." * (number > _SHADED_CLASSES)
    return (
        _card("Classes", text + f" Scroll for all {number:,}." * (number > 10), classes, "long")
        + _card("Mistakes", "The pairs of classes that were confused most often.", confusion)
        + _card("Confusion matrix", axes, _shaded_matrix(summary), "wide matrix")
    )


def _shaded_matrix(summary: Summary) -> str:
    names = list(summary["classes"])[:_SHADED_CLASSES]

    def heading(name: str) -> str:
        return f'<th title="{escape(name)}"><div>{escape(name)}</div></th>'

    def cell(true: str, guess: str) -> str:
        if not (events := summary["confusion"].get(true, {}).get(guess)):
            return "<td>"
        strength = 12 + 48 * (events / summary["classes"][true]["events"]) ** 0.5
        kind, told = "right" if true == guess else "wrong", escape(f"{true} taken for {guess}")
        return f'<td class="{kind}" style="--share:{strength:.0f}%" title="{told}">{events:,}'

    rows = (f"<tr>{heading(true)}{''.join(cell(true, n) for n in names)}" for true in names)
    return _scrolling(f"<tr><th></th>{''.join(map(heading, names))}</tr>", "".join(rows))


def _card(title: str, text: str, body: str, style: str = "") -> str:
    return f'<section class="{style}"><h2>{title}</h2><p>{text}</p>{body}</section>'


def _table(table: Table) -> str:
    def row(cells: list[str], tag: str) -> str:
        styles = ["word" if at in table.words else "number" for at in range(len(cells))]
        pairs = zip(styles, (escape(cell).replace("_", "_<wbr>") for cell in cells), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{s}">{cell}</{tag}>' for s, cell in pairs) + "</tr>"

    return _scrolling(row(table.titles, "th"), "".join(row(cells, "td") for cells in table.rows))


def _scrolling(head: str, body: str) -> str:
    whole = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll" tabindex="0">{whole}</div>'
