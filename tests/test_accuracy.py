"""Some figures of docs/accuracy.md, through the command, with a little room."""

import json

import pytest

from tests.support import shared, streamnb


def figures(corpus, *flags):
    return json.loads(streamnb("evaluate", shared(f"corpora/{corpus}.xz"), "--json", *flags).stdout)


@pytest.mark.parametrize(
    ("corpus", "roca", "errors"),
    [("spamassassin", 0.1, 55), ("enron3", 0.1, 45), ("sms", 0.45, 55)],
)
def test_spam_is_ranked_and_judged_well_with_honest_probabilities(corpus, roca, errors):
    found = figures(f"{corpus}.jsonl")
    assert found["one_minus_roca_percent"] <= roca and found["errors"] <= errors
    assert found["log_loss"] <= 0.04 and found["calibration_error"] <= 0.02


@pytest.mark.parametrize(
    ("corpus", "accuracy"),
    [("folders-beck-s.jsonl", 0.685), ("korean-reviews.jsonl", 0.815), ("segments.jsonl", 0.95)],
)
def test_many_classes_korean_and_numbers(corpus, accuracy):
    assert figures(corpus)["accuracy"] >= accuracy


def test_with_one_label_in_ten():
    assert figures("spamassassin.jsonl", "--label-fraction", 0.1)["errors"] <= 230
