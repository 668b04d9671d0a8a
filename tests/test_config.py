import tomllib

import pytest

from streamnb.config.section import Section
from streamnb.config.settings import Settings, load_settings
from streamnb.errors import StreamnbError
from tests.support import ROOT

EXAMPLE = ROOT / "config" / "streamnb.toml"


def written(tmp_path, text):
    (path := tmp_path / "settings.toml").write_text(text)
    return path


def test_the_example_holds_the_defaults():
    assert load_settings(EXAMPLE).model_dump() == Settings().model_dump()


def test_the_example_names_every_setting():
    text = EXAMPLE.read_text()
    stated = tomllib.loads(text)
    for name, section in Settings():
        for setting in type(section).model_fields if isinstance(section, Section) else ():
            assert setting in stated.get(name, ()) or f"# {setting} = " in text, f"{name}.{setting}"


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    file = written(tmp_path, 'state = "file"\n[model]\nalpha = 2\nwindow = 7')
    monkeypatch.setenv("STREAMNB_STATE", "environment")
    monkeypatch.setenv("STREAMNB_MODEL__ALPHA", "0")
    settings = load_settings(file, state=None)
    assert (settings.state.name, settings.model.alpha, settings.model.window) == (
        "environment",
        0,
        7,
    )
    assert load_settings(file, state="flag").state.name == "flag"


def test_a_named_model_inherits_what_it_does_not_set(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMNB_MODEL__KIND", "classic")
    settings = load_settings(written(tmp_path, "[models.Team]\nalpha = 0.5"))
    assert (settings.of_model("Team").kind, settings.of_model("Team").alpha) == ("classic", 0.5)
    assert settings.of_model("other").alpha == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nalhpa = 1", "unknown setting model.alhpa; did you mean model.alpha?"),
        ("[modle]\nalpha = 1", "unknown setting modle; did you mean model"),
        ("[models.a]\nknd = 1", "unknown setting models.a.knd; did you mean models.a.kind?"),
        ("[model]\nalpha = -1", "setting model.alpha: Input should be greater than or equal to 0"),
        ("[model]\nalpha = nan", "setting model.alpha"),
        ("[model]\npriors = {a = 0.5}", 'priors needs kind = "classic"'),
        ("[model]\nkind = 'classic'\npriors = {a = 0.7, b = 0.7}", "add up to more than 1"),
        ("[model", "cannot read the settings in .*settings.toml"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(StreamnbError, match=message):
        load_settings(written(tmp_path, text))


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("STREAMNB_MODEL__KNID", "model.knid; did you mean model.kind"),
        ("STREAMNB_MODLE__KIND", "STREAMNB_MODLE__KIND; did you mean STREAMNB_MODEL__KIND"),
        ("STREAMNB_MODEL_KIND", "STREAMNB_MODEL_KIND; did you mean STREAMNB_MODEL__KIND"),
        ("STREAMNB_MODEL__PRIORS", "must be JSON.*STREAMNB_MODEL__PRIORS"),
    ],
)
def test_a_mistyped_variable_is_named(monkeypatch, variable, message):
    monkeypatch.setenv(variable, "classic")
    with pytest.raises(StreamnbError, match=message):
        load_settings()


def test_other_programs_may_use_the_prefix(monkeypatch):
    monkeypatch.setenv("STREAMNB_SERVICE_HOST", "127.0.0.1")
    assert load_settings().model.kind == "adaptive"
