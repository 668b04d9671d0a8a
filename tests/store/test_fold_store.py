"""The blobs of fold.db."""

from collections import Counter
from contextlib import closing

import pytest

from streamnb.store import erasable
from streamnb.store.fold_store import SqliteFoldStore


@pytest.mark.parametrize("while_rows_move", [False, True])
def test_a_models_size_is_added_up_in_slices(tmp_path, monkeypatch, while_rows_move):
    monkeypatch.setattr(erasable, "_SLICE_ROWS", 333)
    with closing(SqliteFoldStore(tmp_path / "fold.db")) as store:
        store.prepare()
        for piece in range(250):
            for owner, name, size in (1, "features", 7), (1, "entries", 3), (2, "entries", 5):
                store.put(owner, name, piece, bytes(size))
        if while_rows_move:
            next(store.write_afresh())
        slices = list(store.sizes(1))
    assert len(slices) == 5
    assert sum(slices, Counter()) == {"features": 1750, "entries": 750}
