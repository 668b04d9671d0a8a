"""Membership of the consumer group: a thread that is given partitions, and commits their offsets.

It reads nothing. A rebalance can take as long as a dead member's session, and blocks this thread;
meanwhile the reader goes on with the partitions that it has.
"""

import hashlib
import logging
import socket
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any

from kafka import ConsumerRebalanceListener, TopicPartition, errors
from kafka.structs import MemberState

from streamnb.config.settings import Settings
from streamnb.transport.kafka.assignment import Assignment
from streamnb.transport.kafka.clients import PASSING, RETRY_SECONDS, Clients
from streamnb.transport.kafka.sharing import PROTOCOL, are_parted
from streamnb.transport.kafka.topics import Topics
from streamnb.transport.kafka.watchdog import Watchdog

logger = logging.getLogger(__name__)

_CALL_MS = 2000
_IDLE_COMMIT_SECONDS = 2.0  # which shows that the group still counts us as a member
_STANDBY_SECONDS = 5
_RIVAL_SECONDS = 30  # within which a live worker takes its place back
_CHECK_SECONDS, _CHECKS = 2, 3  # for which a partition may be nobody's, or the wrong worker's
_PASSING = (*PASSING, errors.CommitFailedError, errors.RebalanceInProgressError)


@dataclass(eq=False)
class Grant:
    """The group has given this worker a partition. The reader adds the assignment."""

    assignment: Assignment | None = None


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        settings: Settings,
        clients: Clients,
        watchdog: Watchdog,
        topics: Topics,
        inputs: Sequence[str],
    ) -> None:
        self.grants: dict[TopicPartition, Grant] = {}  # replaced, never changed
        self.has_joined = False
        self.commit_seconds = 0.1
        self._settings, self._inputs = settings.kafka, inputs
        self._clients, self._watchdog, self._topics = clients, watchdog, topics
        self._committed: dict[TopicPartition, Any] = {}
        self._committed_at = 0.0
        self._needed_at: float | None = time.monotonic()
        self._misses = 0
        # The same directory on the same host takes up its partitions at once after a crash.
        place = f"{socket.gethostname()} {settings.state.resolve()}"
        self._own_id = f"streamnb-{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:16]}"
        what = f"a place in the consumer group {self._settings.group}"
        self._membership = watchdog.expect(what, grace=2 * self._settings.session_seconds)
        self.finished = watchdog.start(self._run)
        watchdog.repeat(self._check_shares, _CHECK_SECONDS)

    def assignments(self) -> list[Assignment]:
        return [own for grant in self.grants.values() if (own := grant.assignment)]

    # These two run on the client's I/O thread, where nothing may block.

    def on_partitions_assigned(self, assigned: Sequence[TopicPartition]) -> None:
        self._member.pause(*assigned)
        for partition in assigned:
            self._member.seek(partition, 0)  # or it would ask the brokers for a position
        self.grants = self.grants | {partition: Grant() for partition in assigned}

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        gone = set(revoked)
        self.grants = {key: grant for key, grant in self.grants.items() if key not in gone}

    def _run(self) -> None:
        """A slow broker may take up an old request to join, of this worker or the one before it.

        That takes our place once. Only another worker with our identity takes it again.
        """
        instance_id: str | None = self._settings.instance_id or self._own_id
        fenced_at = -inf
        while not self._watchdog.closed:
            try:
                self._belong(instance_id)
            except errors.FencedInstanceIdError:
                self.grants = {}
                if time.monotonic() - fenced_at < _RIVAL_SECONDS:
                    if self._settings.instance_id:
                        raise
                    logger.warning("another worker has this host name and state path: joining anew")
                    instance_id = None
                fenced_at = time.monotonic()

    def _belong(self, instance_id: str | None) -> None:
        self._member = member = self._clients.member(instance_id)
        member.subscribe(list(self._inputs), listener=self)
        try:
            while not self._watchdog.closed:
                try:
                    self._turn()
                except _PASSING:  # a commit that fails is made up for by the next
                    time.sleep(RETRY_SECONDS)
            with suppress(*_PASSING):
                self._commit()
        finally:
            with suppress(errors.KafkaError):
                member_id = member.group_metadata().member_id
                member.close(timeout_ms=_CALL_MS)
                if instance_id == self._own_id and member_id:  # a static member does not leave
                    self._topics.remove_member(member_id, instance_id)

    def _turn(self) -> None:
        self._commit()  # before a poll, which may give partitions away
        self._member.poll(0)
        if self._is_stable():
            self.has_joined = True
            self._note_idleness()
        else:
            self._needed_at = time.monotonic()
        time.sleep(self.commit_seconds)

    def _is_stable(self) -> bool:
        return bool(self._member.group_metadata().state == MemberState.STABLE)

    def _commit(self) -> None:
        offsets = {own.partition: own.to_commit() for own in self.assignments()}
        idle = time.monotonic() - self._committed_at > _IDLE_COMMIT_SECONDS
        if self._is_stable() and (idle or offsets != self._committed):
            with suppress(*_PASSING):  # the next poll puts it right
                self._member.commit(offsets, timeout_ms=_CALL_MS)
                self._committed, self._committed_at = offsets, time.monotonic()
                self._membership.met()

    def _note_idleness(self) -> None:
        """Say so once. Between the two rounds of a rebalance it is normal to have nothing."""
        if self.grants:
            self._needed_at = time.monotonic()
        elif self._needed_at and time.monotonic() - self._needed_at > _STANDBY_SECONDS:
            self._needed_at = None
            logger.warning(
                "this worker has no input partition, and stands by. To give it a share, add "
                "partitions: kafka-topics.sh --alter --topic %s --partitions N",
                self._inputs[0],
            )

    def _check_shares(self) -> None:
        """Only the leader looks for new partitions, and one that restarts forgets that it leads.

        Nor does a static member's restart with further topics cause a rebalance. Leaving does.
        """
        fault = self.has_joined and self._fault_of_shares()
        self._misses = self._misses + 1 if fault else 0
        if self._misses == _CHECKS:
            self._misses, ours = 0, self._member.group_metadata()
            logger.info("%s: asking for a rebalance", fault)
            self._topics.remove_member(ours.member_id, ours.group_instance_id)

    def _fault_of_shares(self) -> str | None:
        inputs = self._topics.describe(self._inputs).values()
        if (group := self._topics.shares()) is None:
            return None
        protocol, shares = group
        held = {partition for share in shares for partition in share.partitions}
        if not all(held.issuperset(topic.all_partitions()) for topic in inputs):
            return "no worker reads some of the input partitions"
        if protocol == PROTOCOL and are_parted(shares):
            return "partitions of one number are on different workers"
        return None
