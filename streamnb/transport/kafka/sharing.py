"""Which worker gets which partitions. The group's leader works it out, for all.

Partition N of every input goes to one worker, so that a label finds its event there, without a
detour over the lesson log. Each topic is spread evenly, and a number stays where it is if it can.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple

from kafka import TopicPartition

PROTOCOL = "streamnb-by-number"  # the name of this rule in the consumer group


class Share(NamedTuple):
    """What one member of the group reads."""

    topics: Collection[str]
    partitions: Collection[TopicPartition]


def share_out(counts: Mapping[str, int], now: Mapping[str, Share]) -> dict[str, Share]:
    """The members' next shares, for topics with these numbers of partitions.

    One that changes hands is in no share. Its holder gives it up, and asks for another round.
    """
    held = {partition for share in now.values() for partition in share.partitions}
    partitions: dict[str, list[TopicPartition]] = {member: [] for member in now}
    for number, member in _place_numbers(counts.values(), now).items():
        for topic in (topic for topic, count in counts.items() if number < count):
            partition = TopicPartition(topic, number)
            taker = member if topic in now[member].topics else _stand_in(partition, now)
            if partition in now[taker].partitions or partition not in held:
                partitions[taker].append(partition)
    return {member: Share(now[member].topics, sorted(partitions[member])) for member in now}


def are_parted(shares: Collection[Share]) -> bool:
    """Whether two members hold partitions of one number, though all read the same topics."""
    if len({frozenset(share.topics) for share in shares}) > 1:
        return False
    holders = Counter(number for share in shares for number in _numbers(share))
    return any(count > 1 for count in holders.values())


def _place_numbers(counts: Collection[int], now: Mapping[str, Share]) -> dict[int, str]:
    """A member for each number: first those of the smallest topic, then the next one's others."""
    holders = {number: member for member in sorted(now) for number in _numbers(now[member])}
    placed: dict[int, str] = {}
    for count in sorted(set(counts)):
        numbers = range(len(placed), count)
        holding = Counter(holders[number] for number in numbers if number in holders)
        room = _room(count, now, Counter(placed.values()), holding)
        for number in numbers:
            if number in holders and room[holders[number]]:
                placed[number] = holders[number]
                room[holders[number]] -= 1
        free = [number for number in numbers if number not in placed]
        placed.update(zip(free, room.elements(), strict=True))
    return placed


def _room(
    count: int, members: Collection[str], placed: Counter[str], holding: Counter[str]
) -> Counter[str]:
    """How many more each member takes, so that `count` numbers are spread evenly."""
    least, left_over = divmod(count, len(members))

    def claim_to_one_more(member: str) -> tuple[bool, int, str]:
        return placed[member] > least, placed[member] + holding[member], member

    favoured = sorted(members, key=claim_to_one_more, reverse=True)[:left_over]
    return Counter(
        {member: least + (member in favoured) - placed[member] for member in sorted(members)}
    )


def _stand_in(partition: TopicPartition, now: Mapping[str, Share]) -> str:
    """While workers are restarted one by one with other inputs, not all of them read a topic."""
    readers = sorted(member for member, share in now.items() if partition.topic in share.topics)
    return readers[int(partition.partition) % len(readers)]


def _numbers(share: Share) -> set[int]:
    return {partition.partition for partition in share.partitions}
