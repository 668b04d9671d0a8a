"""A model through its protocol, without a worker."""

import json
import lzma
import pickle
import random
from functools import cache

from streamnb.config.model import Learning
from streamnb.decoding import validated
from streamnb.events import Event
from streamnb.features.extract import Style, extract
from streamnb.models import registry
from streamnb.models.protocol import by_name
from tests.support import shared


class Driven:
    """Events are dictionaries, or features."""

    def __init__(self, under=None, version=None, **settings):
        spec = registry.newest_spec(Learning(**settings))
        self.model = registry.create(spec.model_copy(update={"version": version or spec.version}))
        self.parent = under and under.model

    def features(self, *events):
        style = Style.of(self.model.spec)
        return [e if isinstance(e, bytes) else extract([Event(**e)], [style])[0] for e in events]

    def run(self, events, labels, standing=0, sources=None):
        """A row for each event: its probabilities, what is lacking, and its contribution."""
        features, rows = self.features(*events), []
        while (start := len(rows)) < len(features):
            stop = max(self.model.familiar(features, labels, start, len(features)), start + 1)
            part, standings = slice(start, stop), [standing] * (stop - start)
            about = standings, self.parent, sources and sources[part], range(start, stop)
            run = self.model.run(features[part], labels[part], *about)
            named = [by_name(run.classes, row) for row in run.probabilities]
            rows += zip(named, run.lacking, run.contributions, strict=True)
        return rows

    def teach(self, lessons, standing=0, source=None):
        events, labels = zip(*lessons, strict=True)
        sources = source and [source] * len(labels)
        return [row[2] for row in self.run(events, labels, standing, sources)]

    def ask(self, *events):
        return [row[0] for row in self.run(events, [None] * len(events))]

    def junked(self, events):
        return sum(p["spam"] >= 0.9 for p in self.ask(*events))

    def dumped(self):
        return pickle.loads(pickle.dumps(self.model.dump()))


@cache
def corpus(name, count=3000):
    """A shuffled sample: each event as JSON, its features, and its label."""
    with lzma.open(shared(f"corpora/{name}.jsonl.xz")) as file:
        lines = random.Random(1).sample(list(file), count)
    events = list(map(validated, lines))
    features = extract(events, [Style.of(Learning())] * count)
    return list(zip(map(json.loads, lines), features, [e.label for e in events], strict=True))


def lessons_of(name):
    return [(features, label) for _, features, label in corpus(name)]


def of_class(lessons, label):
    return [features for features, own in lessons if own == label]
