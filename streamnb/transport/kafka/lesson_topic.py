"""What the lesson topic must be like, checked at the start and for as long as the worker runs.

It must keep every record, unless checkpoints hold them. So with checkpoints a service may limit its
retention, or keep its settings to itself.
"""

import logging

from streamnb.config.kafka import KafkaSettings
from streamnb.errors import StreamnbError
from streamnb.transport.kafka.topics import (
    DEFAULT_RECORD_BYTES,
    KEEP_EVERYTHING,
    UNCLEAN_ELECTIONS,
    Topic,
    Topics,
)

logger = logging.getLogger(__name__)

_LEAST_RETENTION_BYTES = 2**30
_AT_RISK = (
    "If checkpoints fail or all workers are stopped for longer than it keeps them, the lessons "
    "since the last checkpoint are only on the workers' disks"
)


class LessonTopic:
    def __init__(self, settings: KafkaSettings, topics: Topics, topic: Topic) -> None:
        self._topics, self._topic = topics, topic
        self._has_checkpoints = bool(settings.checkpoints)
        # The oldest checkpoint must be of use, also when the next one is late.
        seconds = (settings.checkpoints_kept + 1) * settings.checkpoint_seconds
        self._least = {
            "retention.ms": int(seconds * 1000),
            "retention.bytes": _LEAST_RETENTION_BYTES,
        }
        self._name = f"the lesson topic {topic.name}"
        self._warned: set[str] = set()

    def check_at_start(self) -> None:
        topic = self._topic
        if topic.partitions > 1 and not any(self._topics.ends(topic.all_partitions()).values()):
            raise StreamnbError(
                f"{self._name} has {topic.partitions} partitions, and must have one, so that all "
                "workers learn in one order. It is empty: delete it, or name another in "
                "kafka.lessons."
            )
        if not topic.settings:
            if not self._has_checkpoints:
                raise StreamnbError(
                    f"cannot read the settings of {self._name}, so it may lose lessons. Grant "
                    "DescribeConfigs on it, or if the service has none, set kafka.checkpoints."
                )
            hours = self._least["retention.ms"] / 3_600_000
            self._warn(
                f"does not show its settings. See to it that it keeps records for {hours:.3g} "
                f"hours at least, and is not compacted. {_AT_RISK}"
            )
        self._check(topic)

    def check_again(self) -> None:
        self._check(self._topics.read(self._topic.name))

    def _check(self, topic: Topic) -> None:
        if topic.partitions > 1:
            self._check_further_partitions(topic)
        self._check_that_records_stay(topic)
        if topic.replicas == 1:
            self._warn("has one replica: if that broker's disk is lost, so are the lessons")
        elif topic.settings.get("min.insync.replicas") == "1":
            remedy = self._command({"min.insync.replicas": "2"})
            self._warn(
                "has min.insync.replicas=1, so a label can be acknowledged when only one broker "
                f"has it. With 3 replicas or more, run: {remedy}"
            )

    def _check_that_records_stay(self, topic: Topic) -> None:
        # Without these, a lesson that some replicas have folded could vanish before the others do.
        needed = KEEP_EVERYTHING | {UNCLEAN_ELECTIONS: "false"}
        wrong = {
            key: value for key, value in needed.items() if topic.settings.get(key, value) != value
        }
        if topic.record_bytes < DEFAULT_RECORD_BYTES:
            wrong["max.message.bytes"] = str(DEFAULT_RECORD_BYTES)
        for key, least in self._least.items():
            if self._has_checkpoints and key in wrong and int(topic.settings[key]) >= least:
                del wrong[key]
                self._warn(f"has {key}={topic.settings[key]}, and so drops old records. {_AT_RISK}")
        if wrong:
            has = ", ".join(f"{key}={topic.settings[key]}" for key in wrong)
            enough = [f"{key}={least}" for key, least in self._least.items() if key in wrong]
            otherwise = (
                f"\nIf the service limits retention: with kafka.checkpoints, "
                f"{' and '.join(enough)} or more will do."
            )
            raise StreamnbError(
                f"{self._name} has {has}, and could lose lessons. Run: {self._command(wrong)}"
                + (otherwise if enough else "")
            )

    def _check_further_partitions(self, topic: Topic) -> None:
        """Kafka cannot take a partition away again, so one that stays empty is put up with."""
        further = topic.all_partitions()[1:]
        ends, starts = self._topics.ends(further), self._topics.starts(further)
        for partition in further:
            if count := max(ends[partition] - starts[partition], 0):
                raise StreamnbError(
                    f"{self._name} has {count:,} record(s) in partition {partition.partition}, and "
                    "only partition 0 is the log. Stop what writes there, send those labels again, "
                    "and delete the records with kafka-delete-records.sh."
                )
        self._warn(f"has {topic.partitions} partitions, of which only the first is used")

    def _command(self, settings: dict[str, str]) -> str:
        wanted = ",".join(f"{key}={value}" for key, value in settings.items())
        return (
            f"kafka-configs.sh --bootstrap-server BROKER --alter --topic {self._topic.name} "
            f"--add-config {wanted}"
        )

    def _warn(self, finding: str) -> None:
        if finding not in self._warned:
            self._warned.add(finding)
            logger.warning("%s %s", self._name, finding)
