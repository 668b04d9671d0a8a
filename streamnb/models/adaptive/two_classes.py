"""`tokens.add_token` for many tokens at once, where there are two classes, as in a spam filter.

Its loops have no branch, no call and no sum of floats, so they compile to vector instructions. The
sums are of integers, and so the result is the same however many tokens an instruction takes. The
loops are short, so that the processor can work on several rounds of one at a time.
"""

import math

import numpy as np

from streamnb.jit import Floats, Ints, inner, signed
from streamnb.models.counts import count_for

_OFFSET = 4096.0  # from here to its double, floats lie one _STEP apart
_STEP = 2.0**-40
_MANTISSA_BITS = 52
_WHOLE = 2.0**_MANTISSA_BITS  # and from here they lie 1 apart
_ROOT_OF_HALF, _LOG_2 = math.sqrt(0.5), math.log(2)


@inner
def add_tokens(firsts: Ints, seconds: Ints, rates: Floats, spare: Floats, rows: Floats) -> None:
    """Each token has a first and a second cell, which may be empty. `spare` has three rows."""
    a, b, strengths, rate_a, rate_b = spare[0], spare[1], spare[2], rates[0], rates[1]
    for at in range(len(firsts)):
        first, second = firsts[at], seconds[at]
        a[at] = _as_float(count_for(first, signed(0)) + count_for(second, signed(0))) * rate_a
        b[at] = _as_float(count_for(first, signed(1)) + count_for(second, signed(1))) * rate_b
    for at in range(len(firsts)):
        strengths[at] = _log(1 + (a[at] + b[at]))
    shared_a = shared_b = exclusive_a = exclusive_b = signed(0)
    for at in range(len(firsts)):
        strength, inverse = strengths[at], 1 / (a[at] + b[at] + 1e-300)
        shared_a += _steps(strength * (a[at] * inverse))
        shared_b += _steps(strength * (b[at] * inverse))
        exclusive_a += _steps(strength * sixteenth_power(a[at] * inverse))
        exclusive_b += _steps(strength * sixteenth_power(b[at] * inverse))
    rows[0, 0] += shared_a * _STEP
    rows[0, 1] += shared_b * _STEP
    rows[1, 0] += exclusive_a * _STEP
    rows[1, 1] += exclusive_b * _STEP


@inner
def _bits(value: float) -> int:
    return signed(np.float64(value).view(np.int64))


@inner
def _as_float(count: int) -> float:
    """float(count), from 0 to _WHOLE. Most processors have no vector instruction for that."""
    return float(np.int64(count + _bits(_WHOLE)).view(np.float64) - _WHOLE)


@inner
def _steps(value: float) -> int:
    """round(value / _STEP), for a value from 0 to _OFFSET."""
    return _bits(value + _OFFSET) - _bits(_OFFSET)


@inner
def sixteenth_power(value: float) -> float:
    """Much faster than **."""
    fourth = (value * value) * (value * value)
    return (fourth * fourth) * (fourth * fourth)


@inner
def _log(value: float) -> float:
    """Within a _STEP. For value = m * 2**e with m near 1, log(m) = 2 artanh((m - 1) / (m + 1))."""
    exponent = (_bits(value) - _bits(_ROOT_OF_HALF)) >> _MANTISSA_BITS
    near_one = np.int64(_bits(value) - (exponent << _MANTISSA_BITS)).view(np.float64)
    x = (near_one - 1) / (near_one + 1)
    y = x * x
    series = 1 + y * (1 / 3 + y * (1 / 5 + y * (1 / 7 + y * (1 / 9 + y * (1 / 11 + y * (1 / 13))))))
    return float(exponent * _LOG_2 + 2 * x * series)
