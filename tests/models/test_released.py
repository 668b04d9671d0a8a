"""Stored models stay what the release that wrote them made them."""

import lzma
import pickle
from pathlib import Path

import pytest

from tests.models import released, second


def stored_cases(format):
    file = Path(__file__).with_name("fixtures") / f"{format}.pickle.xz"
    return pickle.loads(lzma.decompress(file.read_bytes()))


HISTORIES = {1: released, 2: second}
CASES = [(format, case) for format, own in HISTORIES.items() for case in range(len(own.SETTINGS))]


@pytest.mark.parametrize("again", [False, True], ids=["as stored", "pickled again"])
@pytest.mark.parametrize(("format", "case"), CASES)
def test_a_stored_classifier_goes_on_as_it_would_have(format, case, again):
    stored, (first, *probabilities, last) = stored_cases(format)[case]
    model, history = pickle.loads(stored), HISTORIES[format]
    model = pickle.loads(pickle.dumps(model)) if again else model
    told = released.go_on(
        model, history.SETTINGS[case], lambda own: own._model.digest(), history.lessons
    )
    assert told[0] == first
    assert told[1:-1] == [pytest.approx(own, rel=1e-9) for own in probabilities]
    if told[1:-1] == probabilities:  # another platform's logarithms may round otherwise
        assert told[-1] == last


def test_a_pickle_of_a_later_format_is_refused():
    model = pickle.loads(stored_cases(1)[0][0])
    with pytest.raises(ValueError, match="upgrade streamnb"):
        model.__setstate__(model.__getstate__() | {"format": 99})
