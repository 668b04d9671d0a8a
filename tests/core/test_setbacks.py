"""Setbacks, on verdicts that come newest first and claim to be right nine times in ten."""

import math

import numpy as np
import pytest

from streamnb.core.setbacks import setbacks_of

A, B, NEW = 1, 2, 3
HONEST = [(A, A)] * 9 + [(A, B)] + [(B, B)] * 9 + [(B, A)]  # the prediction, and the label


def setbacks(latest):
    predicted, labels = np.array(latest + HONEST * 20).T
    return setbacks_of(np.full(len(labels), math.log(9)), predicted, labels)


def test_as_many_errors_as_were_claimed_set_no_class_back():
    assert setbacks([]) == {}


def test_more_errors_set_back_the_predicted_class_alone_and_by_more():
    few, many = setbacks([(A, B)] * 2), setbacks([(A, B)] * 6)
    assert list(few) == list(many) == [A]
    assert many[A] > few[A] + 1


def test_only_the_verdicts_of_its_own_class_wear_a_setback_off():
    errors = [(A, B)] * 4
    assert setbacks([(B, B)] * 100 + errors)[A] == pytest.approx(setbacks(errors)[A])
    assert setbacks([(A, A)] * 10 + errors) == {}


def test_a_mistake_for_a_new_class_says_more_than_one_for_an_old_class():
    assert setbacks([(A, NEW)] * 2)[A] > setbacks([(A, B)] * 2)[A] + 1
