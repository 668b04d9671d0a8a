import random

import pytest
from river.drift import ADWIN

from streamnb.monitoring.drift import Detector
from tests.monitoring.watching import drifting, lessons
from tests.support import lines, streamnb


@pytest.mark.parametrize("seed", range(3))
def test_the_detector_finds_changes_exactly_where_rivers_adwin_does(seed):
    chance, ours, theirs, found = random.Random(seed), Detector(), ADWIN(), []
    for rate in 0.02, 0.5, 0.05, 0.3:
        for _ in range(2000):
            theirs.update(error := chance.random() < rate)
            changes = ours.changes([error])
            assert len(changes) == theirs.drift_detected
            assert all(change.after == theirs.estimation for change in changes)
            found += changes
    assert [change.after > change.before for change in found[:3]] == [True, False, True]
    assert found[0].before == pytest.approx(0.02, abs=0.01)


def test_more_errors_are_drift_in_that_model_and_fewer_are_not(watch, caplog):
    worker = watch()
    worker.send(*drifting(model="worse"))
    worker.send(*lessons(400, noise=1, model="better"), *lessons(900, prefix="x", model="better"))
    assert worker.scrape().by("model", "drifts_total") == {"worse": 1}
    [record] = caplog.records
    assert (record.model, record.errors_before < record.errors_after) == ("worse", True)
    assert len(worker.live(model="worse")["model"]["drifts"]) == 1


def test_a_model_without_series_of_its_own_still_has_its_own_detector(watch, caplog):
    worker = watch(monitoring={"models": 1})
    worker.send(*drifting(model="small"))
    assert worker.scrape().by("model", "drifts_total") == {"(other)": 1}
    assert "drift in model 'small'" in caplog.text


def test_run_reports_drift(tmp_path):
    done = streamnb("run", "--state", tmp_path, stdin=lines(drifting()))
    assert "drift in model 'default': its error rate rose from" in done.stderr


def test_it_is_no_drift_that_people_begin_to_label_only_the_hard_events(watch):
    worker = watch(model={"precision": 0.97, "audit": 0.05})
    worker.send(*lessons(50))
    for round in range(24):
        hard = [e | {"text": "unclear"} for e in lessons(20, prefix=f"hard{round}-")]
        events = [*lessons(80, prefix=f"easy{round}-"), *hard]
        answers = worker.send(*(event | {"label": None} for event in events))
        asked = [round < 10 or a["status"] != "ok" or "audit" in a for a in answers]
        worker.send(
            *(e | {"text": None} for e, is_asked in zip(events, asked, strict=True) if is_asked)
        )
    assert sum(asked) < 40
    assert worker.scrape()("drifts_total") == 0


def test_it_is_no_drift_that_a_nights_labels_come_sorted_by_outcome(watch):
    worker = watch()
    for night in range(6):
        ids = [f"{night}-{n}" for n in range(500)]
        worker.send(*({"id": id, "features": {"plan": "a"}} for id in ids))
        labels = ["honest"] * 460 + ["fraud"] * 40
        worker.send(*({"id": id, "label": x} for id, x in zip(ids, labels, strict=True)))
    assert worker.scrape()("drifts_total") == 0
