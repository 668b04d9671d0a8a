"""Checkpoints keep the lesson topic small, start new workers, and carry erasure through."""

import sys
import time
import zipfile

from streamnb.transport.kafka.checkpointer import Ages
from tests.transport.kafka.checkpoints import checkpoints, first_kept, wait_until_all_are_current
from tests.transport.kafka.deployment import messages


def test_the_log_is_trimmed_only_when_asked_and_workers_start_from_the_newest_checkpoint(site):
    site.settings |= {"kafka__checkpoint_seconds": 1, "kafka__checkpoints_kept": 2}
    shared = {"kafka__checkpoints": site.directory / "shared"}
    trimming = shared | {"kafka__trim_lessons": True}
    kept, secret = list(messages(30)), {"id": "secret-id", "text": "private", "label": "spam"}
    old = site.start("old", **shared)
    old.post_all([*kept[:10], secret])
    old.post_all(kept[10:20])
    wait_until_all_are_current(site)
    assert first_kept(site) == 0 and old.stop() == 0

    worker = site.start(**trimming)
    assert "starting from the checkpoint at log position 2" in worker.log
    worker.post({"id": "secret-id", "forget": True})
    site.command("rebuild")
    worker.post_all(kept[20:])
    wait_until_all_are_current(site)
    assert first_kept(site) == site.count("lessons")
    for file in checkpoints(site):
        with zipfile.ZipFile(file) as archive:
            assert not any(b"secret-id" in archive.read(name) for name in archive.namelist())

    newest = checkpoints(site)[-1]
    newest.write_bytes(newest.read_bytes()[:-100])
    lost = site.start("lost", ready=False)
    empty, old = site.start("empty", ready=False, **trimming), site.start("old", **trimming)
    assert lost.process.wait(120) == 2 and "record 0 is missing" in lost.log
    empty.wait_until_ready()
    assert f"{newest.name} is damaged" in empty.log
    empty.post({"text": "one more", "label": "ham"})
    site.agreed(worker, empty, old, classes={"ham": 21, "spam": 10})
    files = [path for path in (site.directory / "old").iterdir() if path.is_file()]
    assert not any(b"secret-id" in path.read_bytes() for path in files)


def test_checkpoints_go_on_when_the_clock_is_set_back(site):
    site.settings |= {"kafka__checkpoint_seconds": 1, "kafka__checkpoints_kept": 2}
    site.settings["kafka__checkpoints"] = site.directory / "shared"
    worker = site.start()
    worker.post_all(messages(3))
    wait_until_all_are_current(site)
    assert worker.stop() == 0
    for file in checkpoints(site):
        position, written = file.stem.split("-")
        file.rename(file.with_name(f"{position}-{float(written) + 86_400:.3f}.zip"))
    worker = site.start()
    worker.post_all(messages(3, "later"))
    wait_until_all_are_current(site)
    assert "dated 24.0 hours ahead of this clock" in worker.log


def test_a_checkpoint_grows_older_while_the_clock_is_set_back(monkeypatch):
    now, ages = time.time(), Ages()
    kept = [(5, now - 600)]
    assert round(ages.of_newest(kept), -1) == 600
    monkeypatch.setattr(time, "time", lambda: now - 86_400)
    assert round(ages.of_newest(kept), -1) == 600
    assert round(ages.of_newest([*kept, (6, now)]), -1) == 0  # by a worker with the other time


def test_with_checkpoints_the_lesson_topic_may_drop_old_records(site):
    site.create("lessons", retention_ms=7 * 86_400_000, retention_bytes=250 * 2**30)
    assert "with kafka.checkpoints, retention.ms=14400000 and" in site.refusal()
    site.settings["kafka__checkpoints"] = site.directory / "shared"
    assert "could lose lessons" in site.refusal(kafka__checkpoint_seconds=2 * 86_400)

    old = site.start("old")
    assert "retention.ms=604800000, and so drops old records" in old.log
    old.post_all(messages(3))
    assert old.stop() == 0
    worker = site.start(kafka__checkpoint_seconds=8)
    site.until(lambda: checkpoints(site), "the first checkpoint")
    worker.post_all(messages(3, "later"))
    site.delete_records("lessons", site.count("lessons"))  # sooner than the settings say
    site.until(lambda: checkpoints(site)[-1].name.startswith(f"{first_kept(site):012d}"))
    assert "dropped records that no checkpoint holds" in worker.log
    site.agreed(worker, site.start("old"), classes={"ham": 4, "spam": 2})


def test_with_checkpoints_a_service_may_hide_its_settings_and_refuse_endless_retention(site):
    command = [sys.executable, "-m", "tests.transport.kafka.managed"]
    assert "limits retention, set kafka.checkpoints" in site.refusal(command=command)
    worker = site.start(command=command, kafka__checkpoints=site.directory / "shared")
    assert "keeps records for 4 hours at least" in worker.log
    assert "retention.ms" not in site.configs("lessons")
    site.produce(messages(3))
    site.agreed(worker, classes={"ham": 2, "spam": 1})
    assert "if the service has none, set kafka.checkpoints" in site.refusal("b", command=command)
