"""The curve, on labels that come newest first and whose chance of an error is known."""

import numpy as np
import pytest

from streamnb.core.error_curve import THRESHOLDS, error_curve


def labels(count, seed, more_errors=0.0):
    """The steps of honest verdicts, and which are wrong."""
    chance = np.random.default_rng(seed)
    certainties = 1 - chance.random(count) ** 3 / 2
    steps = np.searchsorted(THRESHOLDS, certainties, "right") - 1
    return steps, chance.random(count) > certainties - more_errors


def curve_of(steps, wrong):
    return error_curve(steps, wrong, np.ones(len(steps)))


@pytest.mark.parametrize("seed", range(8))
def test_on_a_steady_stream_the_threshold_neither_leaps_nor_lapses(seed):
    steps, wrong = labels(1200, seed)
    curves = [curve_of(steps[-count:], wrong[-count:]) for count in range(500, 1200, 20)]
    chosen = [np.argmax(np.array(curve.error_rates) <= 0.05) for curve in curves]
    shares = [np.mean(steps >= step) for step in chosen]
    assert all(curve.labels >= curve.needed for curve in curves)
    assert np.abs(np.diff(shares)).max() < 0.1


def test_errors_that_come_in_bursts_call_for_more_labels_and_more_caution():
    is_burst = np.arange(2000) // 50 % 3 == 0
    bursts, even = curve_of(*labels(2000, 1, 0.3 * is_burst)), curve_of(*labels(2000, 1, 0.1))
    assert bursts.needed > 4 * even.needed
    assert min(bursts.error_rates) > 1.5 * min(even.error_rates)


def test_a_young_model_outgrows_its_first_errors_sooner_than_an_old_one_its_own():
    def weight_of_errors(count):
        """Of those in the verdicts from 300 to 400 labels ago, beside the latest hundred."""
        steps, ages = np.full(count, 30), np.arange(count)
        usual = ages % 10 == 0
        extra = [(ages % 25 == 1) & (ages // 100 == hundred) for hundred in (3, 0)]
        base, old, new = (curve_of(steps, usual | e).error_rates[0] for e in (False, *extra))
        return (old - base) / (new - base)

    assert weight_of_errors(400) == pytest.approx(0.5 ** (300 / 260), abs=0.03)
    assert weight_of_errors(2400) == pytest.approx(0.5 ** (300 / 600), abs=0.03)
