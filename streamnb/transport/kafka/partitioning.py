"""Warnings about inputs that are not partitioned alike, so that labels and events part ways."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from kafka.partitioner import murmur2

from streamnb.config.settings import Settings
from streamnb.transport.kafka.topics import Topic, Topics

logger = logging.getLogger(__name__)

_COST = (
    "No label is lost. But one that is read by another worker than its event goes over the lesson "
    "log twice, and every worker pays for that, so further workers gain little."
)
_SAMPLE_RECORDS = 100
_HASHES: dict[str, Callable[[bytes], int]] = {
    "as the Java client does (murmur2)": lambda key: murmur2(key) & 0x7FFFFFFF,
    "as librdkafka does (CRC32)": zlib.crc32,
}
_NO_KEYS = "without keys"


class Partitioning:
    """The numbers of partitions show at the start, and the producers' ways in the first records."""

    def __init__(self, settings: Settings, topics: Topics, inputs: Sequence[Topic]) -> None:
        self._topics = topics
        self._counts = {topic.name: topic.partitions for topic in inputs}
        mapped = any(mapping.topic and mapping.has_content for mapping in settings.inputs.values())
        # Workers read `events` also where all events come another way.
        self._maybe_unused = settings.kafka.events if mapped or settings.kafka.mail_topics else None
        self._samples: dict[str, list[tuple[bytes | None, int]]] = defaultdict(list)
        self._ways: dict[str, str] = {}  # by topic, where the sample shows it
        self._warned: set[str] = set()

    def check_counts(self) -> None:
        """It asks the brokers."""
        inputs = self._topics.describe(self._counts)
        self._counts = self._counts | {name: topic.partitions for name, topic in inputs.items()}
        if len(set(self._counts.values())) == 1:
            return
        counts = {name: topic.partitions for name, topic in inputs.items() if self._is_used(topic)}
        if len(set(counts.values())) > 1:
            self._warn(
                ", ".join(f"{name} has {count} partition(s)" for name, count in counts.items()),
                "Give them the same number of partitions",
            )

    def check_keys(self, records: Sequence[Any]) -> None:
        """For the reader, with records of one partition."""
        topic = records[0].topic
        sample, wanted = self._samples[topic], _SAMPLE_RECORDS - len(self._samples[topic])
        if not wanted or self._counts[topic] == 1:
            return
        sample += [(record.key, record.partition) for record in records[:wanted]]
        if len(sample) == _SAMPLE_RECORDS and (way := _way(sample, self._counts[topic])):
            self._ways[topic] = way
            ways = set(self._ways.values())
            if len(self._ways) > 1 and (len(ways) > 1 or _NO_KEYS in ways):
                self._warn(
                    ", ".join(f"{name} is partitioned {way}" for name, way in self._ways.items()),
                    "Give librdkafka's producers partitioner=murmur2_random",
                )

    def _is_used(self, topic: Topic) -> bool:
        if topic.name != self._maybe_unused:
            return True
        return any(self._topics.ends(topic.all_partitions()).values())

    def _warn(self, finding: str, remedy: str) -> None:
        if finding not in self._warned:
            self._warned.add(finding)
            logger.warning(
                "the inputs are not partitioned alike: %s. %s %s, and key all records by id.",
                *(finding, _COST, remedy),
            )


def _way(sample: Sequence[tuple[bytes | None, int]], count: int) -> str | None:
    """None if no known way explains it, as after partitions were added, or if several do."""
    keyed = [(key, partition) for key, partition in sample if key]
    if not keyed:
        return _NO_KEYS
    fitting = [
        way
        for way, hashed in _HASHES.items()
        if all(hashed(key) % count == partition for key, partition in keyed)
    ]
    return fitting[0] if len(fitting) == 1 else None
