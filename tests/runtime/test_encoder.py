"""A sentence encoder adds the meaning of a text, by every way in, and never mixes with another."""

import json
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from streamnb import Classifier
from streamnb.errors import Rejected, StreamnbError
from streamnb.events import DeadLetter
from streamnb.features import encoder
from streamnb.log.spec import is_meaning
from streamnb.runtime.readers import Readers
from tests.harness import Harness
from tests.support import ROOT, missing, streamnb, wait_for

NAME = "Xenova/all-MiniLM-L6-v2"
TEXTS = {
    "animals": ["dogs bark", "cats purr", "horses gallop", "cows graze", "sheep bleat"],
    "money": ["pay invoice", "bank loan", "cheap mortgage", "tax refund", "wire cash"],
}
LESSONS = [
    {"id": text, "text": text, "label": label}
    for texts in zip(*TEXTS.values(), strict=True)
    for label, text in zip(TEXTS, texts, strict=True)
]
# None of their words is in a lesson.
QUESTIONS = {"puppy": "animals", "salary": "money", "kitten": "animals", "debt": "money"}


def encoder_from_hub():
    try:
        return encoder.find(NAME)
    except StreamnbError as error:
        missing(f"a sentence encoder: {error}")


@pytest.fixture(scope="module")
def from_hub():
    return encoder_from_hub()


@pytest.fixture
def folder(from_hub, tmp_path):
    (folder := tmp_path / "encoder").mkdir()
    shutil.copy(from_hub.tokenizer_path, folder / "tokenizer.json")
    (folder / "model.onnx").symlink_to(from_hub.network_path)
    return folder


def swap(folder):
    """Another encoder under the same name."""
    settings = json.loads((file := folder / "tokenizer.json").read_text())
    settings["normalizer"]["lowercase"] = False
    file.write_text(json.dumps(settings))


def reopened(worker, **settings):
    worker.close()
    again = Harness(worker.settings.state, **settings)
    again.offset = worker.offset
    return closing(again)


def verdicts(worker, **keys):
    return {text: worker.ask(text=text, **keys)["label"] for text in QUESTIONS}


def meanings(model):
    return list(filter(is_meaning, model.fields))


def test_words_that_no_lesson_had_are_understood(start, from_hub):
    worker = start(model={"encoder": NAME})
    worker.send(*LESSONS)
    assert verdicts(worker) == QUESTIONS
    for text, label in QUESTIONS.items():
        assert worker.ask(mail=f"Subject: {text}\n\n")["label"] == label
        assert worker.ask(text={"a": "and " * 3000, "title": text, "z": None})["label"] == label
    assert worker.model()["settings"]["encoder_digest"] == from_hub.digest


def test_an_explanation_has_the_meaning_and_spells_each_field_rightly(start, from_hub):
    worker = start(model={"encoder": NAME})
    worker.send(*LESSONS)
    explained = worker.ask(id="q", text="dogs", explain=True)["explanation"]
    for explanation in explained, worker.command("why", id="q")["explanation"]:
        fields = {part["field"]: part for part in explanation["fields"]}
        assert fields[f"(meaning {from_hub.digest[:8]})"]["score"] > 0
        assert "dogs" in [term["term"] for term in fields["text"]["terms"]]


def test_an_event_without_prose_gets_no_vector(start, from_hub):
    worker = start(model={"encoder": NAME})
    worker.send({"text": " \n", "label": "a"}, {"features": {"x": 1}, "label": "b"})
    assert worker.model()["classes"] == {"a": 1, "b": 1}
    assert not meanings(worker.worker.fold.models["default"].model)


@pytest.mark.parametrize("is_swapped", [False, True])
def test_neither_the_batch_nor_a_reader_changes_an_answer(start, folder, is_swapped):
    events = [
        e | {"id": f"{n}-{e['id']}", "text": e["text"] * n} for n in (1, 2, 9) for e in LESSONS
    ]
    readers = Readers(1)  # before the encoder is loaded, as in a worker
    alone, together = (start(model={"encoder": str(folder)}) for _ in range(2))
    answers = [alone.ask(**event) for event in events]
    together.worker._readers = readers
    readers._start()
    [reader] = readers._readers
    wait_for(reader.is_ready)
    if is_swapped:  # the reader then declines, and the worker reads with what it has loaded
        swap(folder)
    try:
        assert together.send(*events) == answers and together.digest() == alone.digest()
        assert ("onnxruntime" in Path(f"/proc/{reader.pid}/maps").read_text()) or is_swapped
        assert readers._readers == [reader]
    finally:
        readers._forker.close()
        reader.end()


def test_another_encoder_under_the_same_name_is_refused(start, folder):
    worker = start(model={"encoder": str(folder)})
    worker.send(*LESSONS, {"text": "a", "label": "a", "model": "x"})
    digest = worker.digest()
    swap(folder)
    with pytest.raises(StreamnbError, match="are not those that the model has learned with"):
        reopened(worker, model={"encoder": str(folder)})
    with reopened(worker) as other:  # no record keeps a worker from starting
        letter = other.ask(text="new", label="money")
        assert isinstance(letter, DeadLetter) and "challenge --set encoder=" in letter.reason
        assert other.digest() == digest
        assert other.ask(text="a", label="a", model="plain")["status"] == "warming_up"
        other.command("challenge", model="default", settings={"encoder": str(folder)})
        other.command("promote", model="default")
        other.send(*(e | {"id": e["id"] + "!"} for e in LESSONS))
        model = other.worker.fold.models["default"]
        assert verdicts(other) == QUESTIONS
        assert len({*meanings(model.model), *meanings(model.challenger.model)}) == 2
        assert len(meanings(model.model)) == 1


def test_the_setting_says_where_the_same_files_are_now(start, folder, caplog):
    worker = start(model={"encoder": str(folder)})
    worker.send(*LESSONS)
    with reopened(worker, model={"encoder": str(folder.rename(folder.parent / "moved"))}) as other:
        assert verdicts(other) == QUESTIONS and not caplog.text


def test_a_model_takes_an_encoder_through_a_challenger_and_is_unchanged_until_then(start, from_hub):
    worker, plain = start(), start()
    for each in worker, plain:
        each.send({"text": "fur", "label": "animals"}, {"text": "coin", "label": "money"})
    worker.command("challenge", model="default", settings={"encoder": NAME})
    assert worker.send(*LESSONS) == plain.send(*LESSONS)
    worker.command("promote", model="default")
    worker.command("challenge", model="default", settings={"window": 100})
    worker.command("promote", model="default")
    worker.restart()
    assert verdicts(worker) == QUESTIONS


def test_a_layer_without_an_encoder_has_the_benefit_of_its_parents(start, from_hub):
    worker = start(models={"default": {"encoder": NAME}, "ann": {"parent": "default"}})
    worker.send(*LESSONS, {"text": "fur", "label": "animals", "model": "ann"})
    assert verdicts(worker, model="ann") == QUESTIONS


def test_the_library_encodes_as_the_worker_does(start, folder, tmp_path):
    worker, model = start(model={"encoder": str(folder)}), Classifier(encoder=folder)
    worker.send(*LESSONS)
    for lesson in LESSONS:
        model.learn_one(lesson["text"], lesson["label"])
    expected, pickled = worker.ask(text="puppy")["probabilities"], pickle.dumps(model)
    worker.close()
    streamnb("export", file := tmp_path / "model", "--state", worker.settings.state)
    for each in model, pickle.loads(pickled), Classifier.load(file), Classifier.load(file, NAME):
        assert each.predict_proba_one("puppy") == pytest.approx(expected)
    model.unlearn_one("dogs bark", "animals")
    swap(folder)
    with pytest.raises(StreamnbError, match="are not those"):
        pickle.loads(pickled).predict_one("puppy")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (shutil.rmtree, "it is not a folder"),
        (lambda folder: (folder / "model.onnx").unlink(), "needs tokenizer.json, and onnx/"),
        (lambda folder: (folder / "tokenizer.json").write_text("{"), "as a sentence encoder"),
    ],
)
def test_a_folder_that_holds_no_encoder_is_named(start, folder, harm, message):
    harm(folder)
    with pytest.raises(StreamnbError, match=message):
        start(model={"encoder": str(folder)})
    worker = start()
    worker.send(*LESSONS)
    with pytest.raises(Rejected, match=message):
        worker.command("challenge", model="default", settings={"encoder": str(folder)})


def test_without_a_network_or_the_extra_the_message_says_what_to_do(
    from_hub, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert encoder.find(NAME) == from_hub
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(StreamnbError, match=r"cannot download .* give that folder"):
        encoder.find(NAME)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(StreamnbError, match=r"pip install -e '\.\[encoder\]'"):
        encoder.find(NAME)


def test_the_commands_of_the_guide_route_its_tickets(from_hub, tmp_path, monkeypatch):
    guide = (ROOT / "docs" / "tickets.md").read_text()
    files = re.findall(r"^```(?:toml|csv)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    for name, text in zip(
        ["tickets.toml", "new.csv", "queues.csv", "chosen.csv"], files, strict=True
    ):
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"^streamnb (run [^>\n]*)", guide, re.MULTILINE)
    _, routed, labelled = (streamnb(*shlex.split(command)) for command in commands)
    predictions = map(json.loads, routed.stdout.splitlines())
    assert "\n".join('"{id}","{label}","{status}"'.format(**p) for p in predictions) in guide
    assert "predictions 3," in routed.stderr and "fields that were" not in routed.stderr
    assert "learned 2," in labelled.stderr


def test_onnxruntime_keeps_no_telemetry(folder, tmp_path):
    (home := tmp_path / "home").mkdir()
    script = f"from streamnb.features.encoder import find; find({str(folder)!r})"
    variables = {"HOME": str(home), "PYTHONPATH": str(ROOT)}
    subprocess.run([sys.executable, "-c", script], env=variables, check=True)
    assert not list(home.iterdir())
