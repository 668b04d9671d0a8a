import pytest

from streamnb.config.model import ModelSettings
from streamnb.config.settings import load_settings
from streamnb.errors import StreamnbError
from streamnb.log.spec import ModelSpec

# As b9b90df wrote it, with every key. Records now leave these out, so none may change its default.
RELEASED = {
    "kind": "adaptive",
    "counts": "multinomial",
    "alpha": 1.0,
    "priors": {},
    "window": 0,
    "hash_bits": 22,
    "categories": 1_000_000,
    "parent": None,
    "version": 1,
}
ADDED = {"recency": False, "encoder": None, "encoder_digest": None}


def test_the_defaults_of_a_spec_are_pinned():
    assert ModelSpec().model_dump() == RELEASED | ADDED


@pytest.mark.parametrize(
    "used", [{"kind": "adaptive", "parent": "site"}, {"kind": "classic", "priors": {"a": 0.5}}]
)
def test_a_record_names_only_the_settings_in_use(used):
    spec = ModelSpec(**RELEASED | used)
    assert spec.as_record() == used | {"version": 1}
    assert ModelSpec(**spec.as_record()) == spec


@pytest.mark.parametrize("setting", [{"recency": True}, {"encoder": "a/b"}])
def test_a_setting_of_another_kind_is_refused(setting):
    with pytest.raises(StreamnbError, match=f'{next(iter(setting))} needs kind = "adaptive"'):
        load_settings(model={"kind": "classic", **setting})


@pytest.mark.parametrize(
    ("settings", "audit"),
    [({}, 0), ({"precision": 0.9}, 0.02), ({"precision": 0.9, "audit": 0}, 0), ({"audit": 1}, 1)],
)
def test_a_precision_brings_audits_unless_their_share_is_given(settings, audit):
    assert ModelSettings(**settings).audit == audit


def test_silence_is_a_label_and_needs_a_time_to_wait():
    assert ModelSettings(silence_means=False, confirm_after_events=5).silence_means == "false"
    with pytest.raises(StreamnbError, match="silence_means needs confirm_after_events"):
        load_settings(model={"silence_means": "honest"})
