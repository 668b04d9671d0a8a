"""Creating topics, and what the brokers say about them and about the group. All of it blocks."""

import logging
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from kafka import OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, MemberToRemove

from streamnb.errors import StreamnbError
from streamnb.transport.kafka.clients import RETRY_SECONDS, Clients, retrying
from streamnb.transport.kafka.sharing import Share

logger = logging.getLogger(__name__)

DEFAULT_RECORD_BYTES = 1_000_000  # just under Kafka's default max.message.bytes
KEEP_EVERYTHING = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
UNCLEAN_ELECTIONS = "unclean.leader.election.enable"
_FORBIDDEN = (errors.PolicyViolationError, errors.InvalidConfigurationError)


class Topic(NamedTuple):
    name: str
    id: str | None  # brokers before Kafka 2.8 give none
    partitions: int
    replicas: int
    rights: Collection[str]  # ours on it; empty if the brokers do not tell
    settings: dict[str, str]  # empty if they cannot be read

    @property
    def record_bytes(self) -> int:
        return int(self.settings.get("max.message.bytes", DEFAULT_RECORD_BYTES))

    def require(self, *rights: str) -> None:
        for right in rights:
            if self.rights and right.upper() not in self.rights:
                raise _lacks(right, self.name)

    def all_partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partitions)]


class Topics:
    def __init__(self, clients: Clients) -> None:
        self._clients, self._settings = clients, clients.settings
        self._admin, ours = clients.admin(), clients.settings
        self._usual = {ours.events, ours.predictions, ours.dead_letters, ours.lessons}
        self._shows_settings = True

    def close(self) -> None:
        self._admin.close()

    def ensure(self, name: str, *rights: str) -> Topic:
        """The topic, created if it is missing. We must have these rights on it."""
        if not retrying(lambda: self.describe([name])):
            retrying(lambda: self._create(name))
            if name not in self._usual:
                logger.warning("there was no topic %s, so it was created. Is the name right?", name)
        # A broker that has not yet heard of a new topic gives no settings, and no error either.
        for _ in range(10):
            topic = retrying(lambda: self.read(name))
            is_forbidden = topic.rights and "DESCRIBE_CONFIGS" not in topic.rights
            if topic.settings or is_forbidden or not self._shows_settings:
                break
            time.sleep(RETRY_SECONDS)
        topic.require(*rights)
        return topic

    def describe(self, names: Collection[str]) -> dict[str, Topic]:
        """Those that exist, without their settings."""
        found = {}
        for topic in self._admin.describe_topics(list(names)):
            name, error = topic["name"], errors.for_code(topic["error_code"])
            if error is errors.NoError:
                id = str(topic["topic_id"]) if topic.get("topic_id") else None
                replicas = [len(own["replica_nodes"]) for own in topic["partitions"]]
                rights = topic.get("authorized_operations") or ()
                found[name] = Topic(name, id, len(replicas), min(replicas), rights, {})
            elif error is errors.TopicAuthorizationFailedError:
                raise _lacks("Describe, and Read or Write,", name)
            elif error is not errors.UnknownTopicOrPartitionError:
                raise error(name)
        return found

    def read(self, name: str) -> Topic:
        if (topic := self.describe([name]).get(name)) is None:
            raise errors.UnknownTopicOrPartitionError(name)  # not every broker has heard of it yet
        if self._shows_settings:
            try:
                resource = ConfigResource("topic", name)
                configs = self._admin.describe_configs([resource], config_filter="all")
                return topic._replace(settings=_values(configs["topic"][name]))
            except errors.UnsupportedVersionError:  # the service has no DescribeConfigs
                self._shows_settings = False
        return topic

    def missing(self, topics: Sequence[Topic]) -> list[Topic]:
        """Those that this broker does not know. It raises if one has become another topic."""
        found = self.describe([topic.name for topic in topics])
        for topic in topics:
            if found.get(topic.name, topic).id != topic.id:
                raise replaced(topic)
        return [topic for topic in topics if topic.name not in found]

    def starts(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def ends(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """As far as they can be read: up to the first transaction that is still open."""
        return self._offsets(partitions, OffsetSpec.LATEST)

    def first_record(self, partition: TopicPartition, start: int) -> Any:
        """The first record that is kept at or after an offset, or None."""
        start = max(start, retrying(lambda: self.starts([partition]))[partition])
        end = retrying(lambda: self.ends([partition]))[partition]
        if start >= end:
            return None
        options = {
            "auto_offset_reset": "earliest",
            "max_partition_fetch_bytes": 2**14,
            "retry_backoff_ms": 10,
        }
        with closing(self._clients.consumer(**options)) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, start)
            while consumer.reached(partition) < end:
                for records in consumer.fetch(100, 1).values():
                    return records[0]
        return None

    def delete_before(self, partition: TopicPartition, offset: int) -> None:
        self._admin.delete_records({partition: offset})

    def committed(self) -> dict[TopicPartition, Any]:
        """The group's offsets, each with its metadata."""
        return dict(self._admin.list_group_offsets(self._settings.group)[self._settings.group])

    def shares(self) -> tuple[str, list[Share]] | None:
        """The group's protocol and what its members hold, or None while that is changing."""
        group = self._admin.describe_groups([self._settings.group])[self._settings.group]
        if group["group_state"] != "Stable":
            return None
        return group["protocol_data"], list(map(_share_of, group["members"]))

    def remove_member(self, member_id: str, instance_id: str | None) -> None:
        member = MemberToRemove(member_id, instance_id)
        self._admin.remove_group_members(self._settings.group, [member])

    def _offsets(
        self, partitions: Collection[TopicPartition], which: Any
    ) -> dict[TopicPartition, int]:
        asked = dict.fromkeys(partitions, which)
        found = self._admin.list_partition_offsets(asked, isolation_level="read_committed")
        return {partition: int(own.offset) for partition, own in found.items()}

    def _create(self, name: str) -> None:
        """With no setting that the brokers' defaults make needless: a policy may forbid it."""
        ours = self._settings
        configs = dict(KEEP_EVERYTHING) if name == ours.lessons else {}
        partitions = {ours.lessons: 1, ours.dead_letters: -1}.get(name, ours.partitions or -1)
        replicas = ours.replication_factor or -1
        wanted = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
        trial = self._try_to_create(name, wanted, validate_only=True)
        if configs and ours.checkpoints and errors.for_code(trial["error_code"]) in _FORBIDDEN:
            configs.clear()  # the service's own retention may do: lesson_topic.py checks it
            trial = self._try_to_create(name, wanted, validate_only=True)
        defaults = _values(trial.get("configs") or {})
        three = max(replicas, trial.get("replication_factor") or 0) >= 3
        if three and defaults.get("min.insync.replicas", "1") == "1":
            configs["min.insync.replicas"] = "2"
        if name == ours.lessons and defaults.get(UNCLEAN_ELECTIONS) == "true":
            configs[UNCLEAN_ELECTIONS] = "false"
        limit = int(defaults.get("max.message.bytes", DEFAULT_RECORD_BYTES))
        if name == ours.lessons and limit < DEFAULT_RECORD_BYTES:
            configs["max.message.bytes"] = str(DEFAULT_RECORD_BYTES)
        result = self._try_to_create(name, wanted, validate_only=False)
        error = errors.for_code(result["error_code"])
        if issubclass(error, errors.AuthorizationError):
            raise StreamnbError(
                f"there is no topic {name}, and the right to create it is missing. Grant Create "
                "on it, or create it as docs/kafka.md describes."
            )
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            advice = "Create"
            if error is errors.InvalidReplicationFactorError:
                advice = "Check kafka.replication_factor, or create"
            elif error in _FORBIDDEN and "retention.ms" in configs and not ours.checkpoints:
                advice = "If the service limits retention, set kafka.checkpoints. Or create"
            raise StreamnbError(
                f"cannot create the topic {name}: {result['error_message'] or error.__name__} "
                f"{advice} it as docs/kafka.md describes."
            )

    def _try_to_create(self, name: str, wanted: dict[str, Any], validate_only: bool) -> Any:
        [result] = self._admin.create_topics(
            {name: wanted}, validate_only=validate_only, raise_errors=False
        )["topics"]
        if issubclass(error := errors.for_code(result["error_code"]), errors.RetriableError):
            raise error(name)
        return result


def replaced(topic: Topic) -> StreamnbError:
    return StreamnbError(
        f"the topic {topic.name} was deleted or replaced while this worker ran. "
        "Start the worker again."
    )


def _share_of(member: dict[str, Any]) -> Share:
    partitions = [
        TopicPartition(topic["topic"], number)
        for topic in (member["member_assignment"] or {}).get("assigned_partitions", ())
        for number in topic["partitions"]
    ]
    return Share((member["member_metadata"] or {}).get("topics", ()), partitions)


def _lacks(right: str, topic: str) -> StreamnbError:
    return StreamnbError(
        f"this login is not authorized: a right is missing. Grant {right} on the topic {topic}."
    )


def _values(configs: dict[str, Any]) -> dict[str, str]:
    return {key: entry["value"] for key, entry in configs.items()}
