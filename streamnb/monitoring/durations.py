"""The histograms of durations, and their quantiles for the live page."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client import CollectorRegistry
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

_LATENCY = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_DELAY = (1, 10, 60, 300, 1800, 3600, 4 * 3600, 86_400, 7 * 86_400)


class Histogram:
    """One thread at a time adds to it. prometheus_client's takes two locks for each value."""

    def __init__(self, bounds: Sequence[float] = _LATENCY) -> None:
        self._bounds, self._counts, self.total = bounds, [0] * (len(bounds) + 1), 0.0

    def add(self, seconds: float) -> None:
        self._counts[bisect_left(self._bounds, seconds)] += 1
        if seconds > 0:  # two clocks may differ, and one may be set back
            self.total += seconds

    def within(self) -> list[int]:
        """How many values lie within each bound, and then how many there are."""
        return list(accumulate(self._counts))

    def buckets(self) -> list[tuple[str, int]]:
        names = [*(str(float(bound)) for bound in self._bounds), "+Inf"]
        return list(zip(names, self.within(), strict=True))


class Durations(Collector):
    def __init__(self, registry: CollectorRegistry) -> None:
        self.label_delays = Histogram(_DELAY)
        self._listeners = {name: Histogram() for name in ("http", "spamd", "kafka")}
        self._stages: dict[str, Histogram] = defaultdict(Histogram)
        registry.register(self)

    def add_latency(self, listener: str, seconds: float) -> None:
        self._listeners[listener].add(seconds)

    def add_stages(self, batches: Iterable[Mapping[str, float]]) -> None:
        for stages in batches:
            for stage, seconds in stages.items():
                self._stages[stage].add(seconds)

    def latencies(self) -> list[float]:
        """As `Histogram.within`, of all listeners together."""
        return list(map(sum, zip(*map(Histogram.within, self._listeners.values()), strict=True)))

    def collect(self) -> Iterator[HistogramMetricFamily]:
        help = "From a request or a Kafka record to its answer."
        yield _family("streamnb_latency_seconds", help, "door", self._listeners)
        help = "The time that one batch spends in each stage."
        yield _family("streamnb_stage_seconds", help, "stage", self._stages)
        help, delays = "From an event to a label that came after it.", self.label_delays
        yield HistogramMetricFamily(
            "streamnb_label_delay_seconds", help, delays.buckets(), delays.total
        )


def _family(
    name: str, help: str, label: str, series: Mapping[str, Histogram]
) -> HistogramMetricFamily:
    family = HistogramMetricFamily(name, help, labels=[label])
    for value, histogram in list(series.items()):
        family.add_metric([value], histogram.buckets(), histogram.total)
    return family


def quantile(within: Sequence[float], share: float) -> float | None:
    """Of `Durations.latencies`. Interpolated in its bucket, as by `histogram_quantile`."""
    if not (rank := share * within[-1]):
        return None
    buckets = zip((0, *_LATENCY), _LATENCY, (0, *within), within, strict=False)
    for low, high, below, up_to in buckets:
        if rank <= up_to:
            return low + (high - low) * (rank - below) / (up_to - below)
    return _LATENCY[-1]
