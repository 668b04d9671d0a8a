"""Checkpoints on a real S3 server, by a user who has rights for one prefix of a bucket."""

import os

import pytest

from tests.object_store import BUCKET, PREFIX, object_store
from tests.transport.kafka.deployment import messages


@pytest.fixture
def owner(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    with object_store(tmp_path / "s3") as (owner, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield owner


def test_checkpoints_are_written_read_and_removed_with_rights_for_one_prefix(owner, site):
    site.settings |= {"kafka__checkpoint_seconds": 1, "kafka__checkpoints_kept": 2}
    outside = site.start("outside", kafka__checkpoints=f"s3://{BUCKET}/elsewhere")
    outside.post_all(messages(3))
    site.until(lambda: "checkpoints: cannot" in outside.log, "the refusal")
    assert "PermissionError" in outside.log and outside.stop() == 0

    site.settings |= {"kafka__checkpoints": f"s3://{BUCKET}/{PREFIX}", "kafka__trim_lessons": True}
    worker = site.start()

    def are_current():
        assert "cannot" not in worker.log
        names = [path.rpartition("/")[2] for path in owner.glob(f"{BUCKET}/{PREFIX}/*/*/*.*")]
        kinds = [(int(name.partition("-")[0]), name.rpartition(".")[2]) for name in names]
        return kinds == [(site.count("lessons"), "zip")] * 2

    site.until(are_current, "the checkpoints")
    worker.post_all(messages(3, "later"))
    site.until(are_current, "the next checkpoints")
    empty = site.start("empty")
    assert f"starting from the checkpoint at log position {site.count('lessons')}" in empty.log
    site.agreed(worker, empty, classes={"ham": 4, "spam": 2})
