"""The embedded lesson log."""

from contextlib import closing

import pytest

from streamnb.store.journal import Journal

RECORD = b"lesson" * 5000


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal.db")) as journal:
        journal.prepare()
        yield journal


def positions(journal):
    return [position for position, _ in journal.records()]


def test_released_records_give_way_to_new_ones_and_no_others_do(journal):
    journal.append([RECORD] * 40)
    journal.release(30)
    for _ in range(20):
        journal.append([RECORD])
        assert len(positions(journal)) <= 40
    journal.append([RECORD] * 40)
    assert positions(journal) == list(range(30, 100))


def test_the_file_stops_growing_when_the_log_is_released_in_step(journal):
    pages = []
    for _ in range(10):
        for _ in range(30):
            journal.append([RECORD])
        journal.release(journal.end())
        pages += journal.db.execute("PRAGMA page_count").fetchone()
    assert pages[-1] < 1.2 * pages[0]


def test_a_scrub_leaves_no_released_record_on_the_disk(journal, tmp_path):
    journal.append([b"secret" * 5000] * 20 + [RECORD])
    journal.release(20)
    journal.commit()
    list(journal.write_afresh())
    assert journal.empty_wal()
    assert positions(journal) == [20]
    assert not any(b"secret" in file.read_bytes() for file in tmp_path.iterdir())
