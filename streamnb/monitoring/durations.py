"""The histograms of durations, and their quantiles for the live page."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Histogram, disable_created_metrics
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

_LATENCY = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_DELAY = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 86_400, 7 * 86_400)


class _LabelDelays(Collector):
    """A histogram that takes a batch at a time. prometheus_client's takes two locks for each."""

    def __init__(self) -> None:
        self._totals = [0] * len(_DELAY), 0, 0.0  # those within each bound, all, and their sum

    def add(self, delays: Sequence[float]) -> None:
        within, count, total = self._totals
        ordered = sorted(delays)
        within = [n + bisect_right(ordered, bound) for n, bound in zip(within, _DELAY, strict=True)]
        positive = ordered[bisect_right(ordered, 0) :]  # the clock may have been set back
        self._totals = within, count + len(ordered), total + sum(positive)

    def collect(self) -> Iterator[HistogramMetricFamily]:
        within, count, total = self._totals
        buckets = [
            *zip((str(float(bound)) for bound in _DELAY), within, strict=True),
            ("+Inf", count),
        ]
        help = "From an event to a label that came after it."
        yield HistogramMetricFamily("streamnb_label_delay_seconds", help, buckets, total)


class Durations:
    def __init__(self, registry: CollectorRegistry) -> None:
        def histogram(name: str, help: str, bounds: Sequence[float], *labels: str) -> Histogram:
            return Histogram(name, help, labels, "streamnb", registry=registry, buckets=bounds)

        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._latency = histogram(
            "latency_seconds", "From a request or a Kafka record to its answer.", _LATENCY, "door"
        )
        self._stage = histogram(
            "stage_seconds", "The time that one batch spends in each stage.", _LATENCY, "stage"
        )
        self.label_delays = _LabelDelays()
        registry.register(self.label_delays)
        # Looking a series up by its labels costs more than observing.
        self._listeners = {name: self._latency.labels(name) for name in ("http", "spamd", "kafka")}
        self._stages: dict[str, Histogram] = {}

    def add_latency(self, listener: str, seconds: float) -> None:
        self._listeners[listener].observe(max(seconds, 0))  # two machines' clocks may differ

    def add_stages(self, seconds: Mapping[str, float]) -> None:
        for stage, own in seconds.items():
            if stage not in self._stages:
                self._stages[stage] = self._stage.labels(stage)
            self._stages[stage].observe(own)

    def latencies(self) -> list[float]:
        """How many of all listeners' answers have come within each bound, and then in all."""
        [family] = self._latency.collect()
        counts = [sample.value for sample in family.samples if "le" in sample.labels]
        buckets = len(_LATENCY) + 1
        return [sum(counts[at::buckets]) for at in range(buckets)]


def quantile(within: Sequence[float], share: float) -> float | None:
    """Of `Durations.latencies`. Interpolated in its bucket, as by `histogram_quantile`."""
    if not (rank := share * within[-1]):
        return None
    buckets = zip((0, *_LATENCY), _LATENCY, (0, *within), within, strict=False)
    for low, high, below, up_to in buckets:
        if rank <= up_to:
            return low + (high - low) * (rank - below) / (up_to - below)
    return _LATENCY[-1]
