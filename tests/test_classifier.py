import doctest
import lzma
import math
import pickle
import random
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, feature_extraction, metrics, preprocessing

import streamnb.classifier
from streamnb import Classifier
from tests import pickles, streams
from tests.support import ROOT
from tests.support import streamnb as command

KINDS = ["adaptive", "classic"]
COUNTS = ["multinomial", "bernoulli", "complement"]


def lessons(count, seed, labels):
    seeded = random.Random(seed)
    for _ in range(count):
        words = " ".join(f"w{seeded.randrange(20 * seed)}" for _ in range(6))
        x = {"body": words, "size": seeded.gauss(0, 1), f"plan{seed % 2}": seeded.choice("abc")}
        yield x, seeded.choice(labels)


def trained(*streams, **settings):
    model = Classifier(text=["body"], **settings)
    for stream in streams:
        for x, y in stream:
            model.learn_one(x, y)
    return model


def assert_same(one, other):
    for x, _ in [*lessons(10, 3, "a"), *lessons(10, 4, "a")]:
        assert one.predict_proba_one(x) == pytest.approx(other.predict_proba_one(x), abs=1e-9)


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(streamnb.classifier) == (0, 6)


@pytest.mark.parametrize("kind", KINDS)
def test_it_passes_the_estimator_checks_of_river(kind):
    checks.check_estimator(Classifier(kind=kind))


def test_it_works_in_a_pipeline_under_progressive_validation():
    model = preprocessing.StandardScaler() | Classifier()
    assert (
        evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    )


@pytest.mark.parametrize("kind", KINDS)
def test_it_works_behind_a_bag_of_words(kind):
    model = feature_extraction.BagOfWords() | Classifier(kind=kind, numbers="counts")
    model.learn_one("cheap cheap pills", "spam")
    model.learn_one("lunch at noon", "ham")
    assert [model.predict_one(text) for text in ("cheap watches", "lunch?")] == ["spam", "ham"]


def test_labels_come_back_as_they_were_given():
    model = trained([("yes", 1), ("no", "1"), (b"Subject: maybe\n\n", ("a", 2))], kind="classic")
    assert [model.predict_one(x) for x in ("yes", "no")] == [1, "1"]
    assert set(model.predict_proba_one("")) == {1, "1", ("a", 2)}


@pytest.mark.parametrize("counts", COUNTS)
def test_unlearning_gives_the_classic_model_that_never_learned(counts):
    extra = [*lessons(20, 2, "bcd"), ({"size": 1e12}, "a")]
    model = trained(extra, lessons(40, 1, "abc"), kind="classic", counts=counts)
    for x, y in extra:
        model.unlearn_one(x, y)
    assert_same(model, trained(lessons(40, 1, "abc"), kind="classic", counts=counts))


def test_unlearning_takes_a_word_out_of_an_adaptive_model():
    model = trained([("lunch", "ham"), ("pills", "spam")] * 5)
    model.learn_one("zebra", "spam")
    assert model.predict_proba_one("zebra")["spam"] > model.predict_proba_one("other")["spam"]
    model.unlearn_one("zebra", "spam")
    assert model.predict_proba_one("zebra") == model.predict_proba_one("other")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("x", "y"), [("u", "b"), ("u", "c"), ("u z", "a"), ({"x": 5}, "a"), ({"y": 1}, "a")]
)
def test_what_was_never_learned_cannot_be_unlearned(kind, x, y):
    model = trained([("u", "a"), ("v", "b"), ({"x": 1}, "a")], kind=kind)
    before = model.predict_proba_one("u")
    with pytest.raises(ValueError, match="not"):
        model.unlearn_one(x, y)
    assert model.predict_proba_one("u") == before


@pytest.mark.parametrize("counts", COUNTS)
def test_merging_gives_the_model_that_learned_both_streams(counts):
    settings = {"kind": "classic", "counts": counts}
    model = trained(lessons(40, 1, "ab"), **settings)
    model.merge(trained(lessons(40, 2, "cb"), **settings))
    assert_same(model, trained(lessons(40, 1, "ab"), lessons(40, 2, "cb"), **settings))


def test_only_classic_models_merge():
    with pytest.raises(ValueError, match="classic"):
        Classifier().merge(Classifier())


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e200, 10**400])
def test_an_impossible_number_is_refused_by_name(value):
    model = Classifier()
    with pytest.raises(ValueError, match="'size'"):
        model.learn_one({"size": value}, "a")
    assert model.predict_proba_one({"size": 1}) == {}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Classifier(text="subject"), "must be a list"),
        (lambda: Classifier().learn_one("a", None), "needs a label"),
        (lambda: Classifier().predict_one(["a", "b"]), "not list"),
        (lambda: Classifier(text=["a"]).learn_one({"a": float("nan")}, 1), "text 'a' must be"),
    ],
)
def test_usual_mistakes_are_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "given",
    [
        lambda value: {"x": Decimal(value)},
        lambda value: {"x": np.float32(value)},
        lambda value: {"x": [value, 1]},
        lambda value: {"x": np.array([value, 1], np.float32)},
        lambda value: {"x": {"any", str(round(value / 9))}},
        lambda value: pd.Series({"x": value, "missing": None}),
    ],
)
def test_other_types_of_value_are_learned_for_what_they_hold(given):
    chance = random.Random(1)
    stream = [(given(chance.gauss(9 * y, 1)), y) for y in chance.choices([0, 1], k=100)]
    model = trained(stream[:50])
    assert [model.predict_one(x) for x, _ in stream[50:]] == [y for _, y in stream[50:]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("words", [("c++", "c#"), (("not", "good"), ("good", "not"))])
def test_the_keys_of_a_bag_are_its_words(kind, words):
    model = Classifier(kind=kind, numbers="counts")
    for word in words * 10:
        model.learn_one({word: 1, "the": 2}, word)
    assert all(model.predict_proba_one({word: 1})[word] > 0.8 for word in words)


def test_many_rows_are_learned_as_one_after_the_other():
    stream = [*lessons(30, 1, "ab"), *lessons(30, 2, "bc")]
    rows = pd.DataFrame([x for x, _ in stream], index=range(60, 0, -1))
    many, one = Classifier(text=["body"]), trained(stream)
    many.learn_many(rows, pd.Series([y for _, y in stream]))
    told = many.predict_proba_many(rows)
    assert told.to_dict("records") == [one.predict_proba_one(x) for x, _ in stream]
    assert list(told.index) == list(rows.index)


def test_a_vector_of_another_length_is_refused_by_name():
    with pytest.raises(ValueError, match="'v' is a vector of 1 numbers"):
        trained([({"v": [1, 2]}, "a")]).predict_one({"v": [1]})


def test_a_label_that_looks_like_a_known_one_gets_a_warning():
    with pytest.warns(UserWarning, match="'Spam' and 'spam'"):
        trained([("a", "spam"), ("b", "Spam")])


@pytest.mark.parametrize("name", ["default", "user:a"])
def test_an_export_predicts_what_the_worker_predicts(start, tmp_path, name):
    def event(x):
        values = {key: value for key, value in x.items() if key != "body"}
        return {"text": {"body": x["body"]}, "features": values}

    worker, file = start(models={"user:*": {"parent": "default"}}), tmp_path / "model.zip"
    worker.send(*(event(x) | {"label": y} for x, y in lessons(40, 1, [1, 2])))
    worker.send(*(event(x) | {"label": y, "model": "user:a"} for x, y in lessons(9, 2, [2, 3])))
    asked = [x for x, _ in lessons(5, 3, "a")]
    told = [worker.ask(**event(x), model=name)["probabilities"] for x in asked]
    worker.close()
    command("export", file, "--model", name, "--state", worker.settings.state)
    model = pickle.loads(pickle.dumps(Classifier.load(file)))
    assert [model.predict_proba_one(x) for x in asked] == told
    model.learn_one(asked[0], 2)
    assert model.predict_proba_one(asked[0]).keys() == told[0].keys()


@pytest.mark.parametrize("case", ["adaptive", "classic", "bags", "layer", "pickled again"])
def test_a_pickle_of_the_last_release_predicts_and_learns_as_it_did(case):
    file = ROOT / "tests" / "fixtures" / "b9b90df.pickle.xz"
    stored, told = pickle.loads(lzma.decompress(file.read_bytes()))[case]
    for model in pickle.loads(stored), pickle.loads(pickle.dumps(pickle.loads(stored))):
        assert pickles.go_on(model) == [pytest.approx(row, rel=1e-9) for row in told]
        assert model.clone().encoder is None


def assert_learned_as_categories(one, other):
    model, printed = Classifier(), Classifier()
    for value, y in [(one, "a"), (other, "b")] * 3:
        model.learn_one({"x": value}, y)
        printed.learn_one({"x": str(value)}, y)
    assert model.predict_proba_one({"x": one}) == printed.predict_proba_one({"x": str(one)})
    assert model.predict_one({"x": one}) == "a"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "value", [["a", 1], [1, None], [[1, 2], [3]], [{"a": 1}], [b"a"], np.eye(2), np.array([1j])]
)
def test_a_list_that_is_neither_tags_nor_a_vector_is_a_category_as_in_the_first_release(value):
    assert_learned_as_categories(value, ["b", 2])


@pytest.mark.parametrize("value", [[1.0, math.nan], (10**60, 1), Decimal("NaN")])
def test_so_is_one_with_an_impossible_number_and_a_warning_names_it(value):
    with pytest.warns(UserWarning, match="'x' must be a finite number"):
        assert_learned_as_categories(value, ["b", 2])


def test_whatever_has_items_is_read_as_a_dict():
    model = Classifier()
    model.learn_one(SimpleNamespace(items={"plan": "pro"}.items), "a")
    model.learn_one({"plan": "none"}, "b")
    assert model.predict_one({"plan": "pro"}) == "a"


def test_a_sorted_batch_is_mixed_and_any_other_is_learned_in_order():
    events = streams.lessons(400, classes=("ham", "ham", "spam"))
    taught, asked = events[:300], [event["text"] for event in events[300:]]

    def answers(order, asks_in_between):
        model = Classifier()
        for event in order:
            model.learn_one(event["text"], event["label"])
            if asks_in_between:
                model.predict_one("")
        return [pickle.loads(pickle.dumps(model)).predict_proba_one(text) for text in asked]

    def loss(told):
        return -sum(math.log(p[e["label"]]) for p, e in zip(told, events[300:], strict=True))

    by_class = sorted(taught, key=lambda event: event["label"])
    assert answers(taught, False) == answers(taught, True)
    assert loss(answers(by_class, False)) < 0.7 * loss(answers(by_class, True))


def test_a_vector_of_another_length_is_refused_by_the_call_that_brings_it():
    model = Classifier()
    model.learn_one({"v": [1.0, 2.0]}, "a")
    with pytest.raises(ValueError, match="a vector of 3 numbers"):
        model.learn_one({"v": [1.0, 2.0, 3.0]}, "b")
    assert model.predict_one({"v": [1.0, 2.0]}) == "a"
