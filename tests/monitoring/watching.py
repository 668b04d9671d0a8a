"""What the monitor's tests share: a scrape as a dictionary, and made-up streams."""

import random

from prometheus_client.parser import text_string_to_metric_families


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    def __call__(self, name, **labels):
        """The sum of the series that have these labels, or None if there is none."""
        labels = {key.rstrip("_"): value for key, value in labels.items()}
        found = [s.value for s in self._of(name) if labels.items() <= s.labels.items()]
        return sum(found) if found else None

    def by(self, label, name):
        """The values other than 0, added up by one label."""
        values = {s.labels[label] for s in self._of(name) if s.value}
        return {value: self(name, **{label: value}) for value in values}

    def _of(self, name):
        return [sample for sample in self.samples if sample.name == f"streamnb_{name}"]


def lessons(count, classes="ab", noise=0.0, prefix="e", **extra):
    """Events whose text gives their class away. A share of the labels is chosen at random."""
    chance = random.Random(prefix)
    for number in range(count):
        truth = chance.choice(classes)
        label = chance.choice(classes) if chance.random() < noise else truth
        yield {"id": f"{prefix}{number}", "text": f"word{truth}", "label": label, **extra}


def drifting(**extra):
    return [*lessons(600, **extra), *lessons(400, noise=1, prefix="later", **extra)]


def payments(count, prefix="p"):
    """With a number, a category, a category that never repeats, and one that is optional."""
    chance = random.Random(prefix)
    for number in range(count):
        fraud = chance.random() < 0.1
        features = {
            "amount": chance.lognormvariate(3 + fraud, 0.5),
            "shop": chance.choice("aabbcd" + "d" * 6 * fraud),
            "card": f"{prefix}{number}",
        } | ({"coupon": chance.choice("xy")} if chance.random() < 0.5 else {})
        yield {
            "id": f"{prefix}{number}",
            "features": features,
            "label": "fraud" if fraud else "fine",
        }


def listed(worker, **query):
    return [event["id"] for event in worker.live(**query)["unsure"]]


def found(worker, **query):
    return [event["id"] for event in worker.live("/verdicts", **query)["events"]]


def on_disk(worker):
    return b"".join(path.read_bytes() for path in worker.settings.state.glob("history.db*"))


def restarted(watch, worker, **monitoring):
    worker.monitor.verdicts.finish(60)
    worker.monitor.close()
    changed = worker.settings.monitoring.model_copy(update=monitoring)
    worker.settings = worker.settings.model_copy(update={"monitoring": changed})
    worker.restart()
    return watch(worker)


def message(id, subject, body="unheard of", **extra):
    return {"id": id, "mail": f"From: {id}@example.org\nSubject: {subject}\n\n{body}", **extra}
