"""The figures in words, as the terminal and the page both show them."""

from streamnb.evaluation.summary import Summary
from streamnb.evaluation.tables import Table, count, percent

FULL_MATRIX = 8  # classes up to which the confusion matrix is shown as a table
_MISTAKES = 10
_RARE_SHOWN = 4
_LEAST_FOR_THRESHOLDS = 30  # events of a rare class; with fewer, its figures are mostly chance
BASELINE_NAMES = {"majority": "Always the majority", "repeat_last": "Repeat the last label"}


def conditions(summary: Summary) -> str:
    """What was graded, and under which labels."""
    events, classes = count(summary["events"], "event"), count(len(summary["classes"]), "class")
    said = [f"{events} of {classes}, each predicted before its label was learned."]
    said += [_which_labels(summary), _when_labels_came(summary)]
    if left := [f"{n:,} {why}" for why, n in summary["not_graded"].items() if n]:
        said.append(f"Not graded: {', '.join(left)}.")
    if summary["sorted"]:
        said.append("The input is sorted by class, which flatters every method.")
    if repeats := summary["repeats"]["events"]:
        said.append(f"{count(repeats, 'event')} only repeated the content of an earlier one.")
    return " ".join(said)


def _which_labels(summary: Summary) -> str:
    given, first = count(summary["labels_given"], "label"), summary["first_labels"]
    share = f"{summary['label_fraction']:.0%} of them (seed {summary['seed']})"
    is_sampled = summary["label_fraction"] < 1
    if summary["corrections_only"]:
        chosen = "corrections of unsure verdicts" if summary["review"] else "corrections"
    elif summary["review"]:
        chosen = "those of unsure verdicts"
    else:
        return f"The model got only {given}, {share}." if is_sampled else "The model got them all."
    start = f"the first {first:,}" if first else "its warm-up"
    said = f"The model got {given}: after {start}, only {chosen}"
    if summary["audits"]["events"]:
        said += " and audits"
    return f"{said}, {share}." if is_sampled else f"{said}."


def _when_labels_came(summary: Summary) -> str:
    delay, batch = summary["label_delay"], summary["label_batch"]
    if batch > 1:
        late = f", at least {count(delay, 'event')} late" if delay else ""
        return f"Labels came in a batch after every {batch:,} events{late}."
    if delay:
        return f"Labels came {count(delay, 'event')} late."
    return "Each came where the input has it; if yours come later, try --label-batch."


def headline(summary: Summary) -> list[tuple[str, str, str]]:
    """The name, the value and a remark for each main figure."""
    new = count(summary["new_class_events"], "event")
    rows = [
        ("Accuracy", percent(summary["accuracy"]), count(summary["errors"], "error")),
        *_without_repeats(summary),
        ("Precision of ok", percent(summary["precision"]), _against_target(summary)),
        ("Needed nobody", percent(summary["needed_nobody"]), _needed_somebody(summary)),
        ("(1-ROCA)%", summary["one_minus_roca_percent"], "ranking; 0 is perfect, 50 is chance"),
        ("Log loss", summary["log_loss"], f"without {new} whose class was new"),
        ("Calibration error", summary["calibration_error"], "gap between confidence and accuracy"),
    ]
    return [
        (name, value if isinstance(value, str) else f"{value:.4f}", remark)
        for name, value, remark in rows
        if isinstance(value, str | float)
    ]


def _without_repeats(summary: Summary) -> list[tuple[str, str, str]]:
    repeats = summary["repeats"]
    events, errors = summary["events"] - repeats["events"], summary["errors"] - repeats["errors"]
    if not repeats["events"] or not events:
        return []
    remark = f"accuracy on the {count(events, 'event')} with new content"
    return [("Without repeats", percent(1 - errors / events), remark)]


def _against_target(summary: Summary) -> str:
    sure, target = summary["statuses"]["ok"], summary["precision_target"]
    said = f"{count(sure['errors'], 'error')} in {count(sure['events'], 'verdict')}"
    return said if target is None else f"{said}; the target is {percent(target)}"


def _needed_somebody(summary: Summary) -> str:
    not_ok = summary["events"] - summary["statuses"]["ok"]["events"]
    audits = summary["audits"]["events"]
    return f"all but {not_ok:,} that were not ok" + (
        f", and {count(audits, 'audit')}" if audits else ""
    )


def comparison(summary: Summary) -> Table:
    shares = {"streamnb": summary["accuracy"]}
    shares |= {BASELINE_NAMES[name]: share for name, share in summary["baselines"].items()}
    rows = [
        [name, percent(share), f"{round((1 - share) * summary['events']):,}"]
        for name, share in shares.items()
    ]
    return Table(["Method", "Accuracy", "Errors"], rows)


def statuses(summary: Summary) -> Table:
    rows = [
        [
            name,
            f"{its['events']:,}",
            percent(its["events"] / summary["events"]),
            f"{its['errors']:,}",
        ]
        for name, its in summary["statuses"].items()
    ]
    return Table(["Status", "Events", "Share", "Errors"], rows)


def classes(summary: Summary) -> Table:
    rows = [
        [name, f"{its['events']:,}", percent(its["precision"]), percent(its["recall"])]
        for name, its in summary["classes"].items()
    ]
    return Table(["Class", "Events", "Precision", "Recall"], rows)


def confusion(summary: Summary) -> Table:
    """The whole matrix where it is small, and otherwise its largest mistakes."""
    names, matrix = list(summary["classes"]), summary["confusion"]
    if len(names) <= FULL_MATRIX:
        titles = ["True \\ predicted", *names]
        counts = {true: [row.get(name, 0) for name in names] for true, row in matrix.items()}
        if unguessed(summary):  # so that each row adds up to its class
            titles.append("(no guess)")
            for true, own in counts.items():
                own.append(summary["classes"][true]["events"] - sum(own))
        return Table(titles, [[true, *(f"{n:,}" for n in own)] for true, own in counts.items()])
    cells = [(n, true, guess) for true, row in matrix.items() for guess, n in row.items()]
    mistakes = sorted((cell for cell in cells if cell[1] != cell[2]), key=lambda cell: -cell[0])
    rows = [[true, guess, f"{n:,}"] for n, true, guess in mistakes[:_MISTAKES]]
    return Table(["True class", "Often taken for", "Events"], rows, words=(0, 1))


def unguessed(summary: Summary) -> int:
    """The events that came before their model's first lesson."""
    return summary["events"] - sum(sum(row.values()) for row in summary["confusion"].values())


def rare_classes(summary: Summary) -> list[str]:
    """The smaller of two; of more, those under a quarter of an even share that are not tiny."""
    sizes = {name: its["events"] for name, its in summary["classes"].items() if its["events"]}
    if len(sizes) == 2:
        return list(sizes)[1:]
    largest = summary["events"] / len(sizes) / 4
    rare = [name for name, size in sizes.items() if _LEAST_FOR_THRESHOLDS <= size < largest]
    return rare[:_RARE_SHOWN]


def thresholds(summary: Summary) -> Table:
    """Of two classes both; of more, all classes as one, and then the rare ones."""
    rare, classes, events = rare_classes(summary), summary["classes"], summary["events"]
    rows: list[list[str]] = []

    def add(name: str, at: float, setting: str, *shares: float) -> None:
        rows.append([name, f"{at:g}", *map(percent, shares), setting.removeprefix("model.")])

    listed = summary["thresholds"]
    for at in sorted({row["threshold"] for row in listed}) if len(classes) > 2 else ():
        own = [row for row in listed if row["threshold"] == at]
        taken = sum(row["coverage"] for row in own)
        right = sum(row["recall"] * classes[row["class"]]["events"] for row in own) / events
        if at > 0.5:  # at a half, two classes can take the same event
            add("(any)", at, f"model.confidence = {at:g}", round(right / taken, 9), right, taken)
    for row in sorted(listed, key=lambda row: row["class"] not in rare):
        # The larger class's low thresholds are the smaller one's high ones, seen from behind.
        if row["class"] in rare or (len(classes) == 2 and row["threshold"] > 0.5):
            shares = row["precision"], row["recall"], row["coverage"]
            add(row["class"], row["threshold"], row["setting"], *shares)
    titles = ["Class", "Threshold", "Precision", "Recall", "Coverage", "Setting, under [model]"]
    return Table(titles, rows, words=(0, 5))


def errors(summary: Summary) -> Table:
    rows = [
        [
            e["where"],
            e["id"],
            e["label"],
            e["predicted"] or "-",
            e["status"],
            percent(e["probability"]),
        ]
        for e in summary["wrong"] or ()
    ]
    return Table(
        ["Wrong event", "Id", "Label", "Predicted", "Status", "Probability"], rows, range(5)
    )
