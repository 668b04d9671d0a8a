import math

import pytest

from streamnb.grading import Quality, grade


def test_the_predicted_label_decides_errors_and_leaves_the_other_figures_alone():
    said = {"fraud": 0.25, "fine": 0.75}
    labels = ["fraud", "fine", "fine", "fine", "new"]
    plain, costly = Quality(), Quality()
    for label in labels:
        plain.add(grade(label, said))
        costly.add(grade(label, said, "fraud"))
    assert (plain.accuracy, costly.accuracy) == (0.6, 0.2)
    assert costly.predicted() == {"fraud": 5}
    for quality in (plain, costly):
        assert quality.log_loss == pytest.approx(-math.log(0.25 * 0.75**3) / 4)
        assert quality.calibration_error == pytest.approx(0.15)
