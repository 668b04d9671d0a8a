"""The rule by which partitions are shared out, without a broker."""

import random

import pytest
from kafka import TopicPartition

from streamnb.transport.kafka.sharing import Share, are_parted, share_out


def settled(counts, shares):
    """Rounds as the group has them: one more, for as long as a member gives something up."""
    for _ in range(6):
        before, shares = shares, share_out(counts, shares)
        holders = {p: member for member, share in before.items() for p in share.partitions}
        for member, share in shares.items():
            assert all(holders.get(p, member) == member for p in share.partitions)
            assert all(p.topic in share.topics for p in share.partitions)
        if all(set(before[m].partitions) <= set(shares[m].partitions) for m in shares):
            break
    else:
        pytest.fail("the group keeps rebalancing")
    held = sorted(p for share in shares.values() for p in share.partitions)
    assert held == sorted(TopicPartition(t, n) for t, count in counts.items() for n in range(count))
    return shares


@pytest.mark.parametrize("seed", range(30))
def test_numbers_stay_together_and_each_topic_is_even_whatever_happens(seed):
    chance, shares = random.Random(seed), {}
    counts = {topic: chance.choice([1, 3, 6, 12]) for topic in ("events", "labels", "mail")}
    for _ in range(30):
        if len(shares) > 1 and chance.random() < 0.4:
            del shares[chance.choice(sorted(shares))]
        elif shares and chance.random() < 0.3:
            counts[chance.choice(sorted(counts))] += chance.randint(1, 3)
        else:
            shares[str(chance.random())] = Share(list(counts), [])
        shares = settled(counts, shares)
        assert not are_parted(shares.values())
        for topic in counts:
            sizes = [sum(p.topic == topic for p in share.partitions) for share in shares.values()]
            assert max(sizes) - min(sizes) <= 1
        assert settled(counts, shares) == shares


def test_a_new_member_moves_only_its_own_share():
    counts = {"events": 12, "labels": 12}
    before = settled(counts, {name: Share(list(counts), []) for name in "abd"})
    after = settled(counts, before | {"c": Share(list(counts), [])})
    assert all(set(after[name].partitions) < set(before[name].partitions) for name in before)


@pytest.mark.parametrize("seed", range(30))
def test_parted_shares_come_together_also_while_members_read_different_topics(seed):
    chance, counts = random.Random(seed), {"events": 7, "labels": 7}
    shares = {name: Share(["events"], []) for name in "abcd"}
    for number in range(7):
        shares[chance.choice("abcd")].partitions.append(TopicPartition("events", number))
    for name in chance.sample("abcd", 4):
        shares = settled(counts, shares | {name: shares[name]._replace(topics=list(counts))})
    assert not are_parted(shares.values())
