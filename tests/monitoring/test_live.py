from tests.monitoring.watching import lessons


def test_the_confusion_matrix_has_labels_down_and_gathers_the_rare_classes(watch):
    worker = watch(monitoring={"window": 3})
    worker.send(*lessons(100), *({"text": "worda", "label": label} for label in "aab"))
    assert worker.live()["model"]["rolling"]["cells"] == [[2, 0], [1, 0]]
    worker = watch()
    worker.send(*lessons(500, range(50), model="many"), *lessons(5, model="few"))
    rolling = worker.live()["model"]["rolling"]
    assert (len(rolling["classes"]), len(rolling["cells"])) == (7, 8)
    assert sum(map(sum, rolling["cells"])) == rolling["count"] == 499
    assert worker.live(model="few")["model"]["lessons"] == 5


def test_the_curve_grows_only_while_labels_come(watch):
    worker = watch(monitoring={"window": 1})
    worker.send(*lessons(50))
    worker.send({"text": "worda"})
    worker.send({"text": "worda", "label": "b"})
    assert [accuracy for _, accuracy in worker.live()["model"]["curve"]] == [1, 0]


def test_the_weights_of_fields_that_were_always_empty_are_left_out(watch):
    worker = watch()
    worker.send(*({"mail": f"Subject: {e.pop('text')}\n\n"} | e for e in lessons(30)))
    fields = {name.split()[0].strip(",") for name, _ in worker.live()["model"]["weights"]}
    assert "subject" in fields
    assert not fields & {"sender", "urls", "markup"}


def test_the_class_mix_has_the_largest_classes_though_they_came_last(watch):
    worker = watch()
    worker.send(*lessons(300, range(98)))
    worker.send(*lessons(600, ["large", "large", "second"], prefix="later"))
    model = worker.live()["model"]
    assert [row["label"] for row in model["mix"][:2]] == ["large", "second"]
    assert model["mix"][0]["predicted"] > 0.3
    assert "(other)" not in model["classes"] + [row["label"] for row in model["mix"]]


def test_every_model_can_be_chosen_and_the_series_of_the_others_cannot(watch):
    worker = watch()
    for number in range(25):
        worker.send(*lessons(10 + number, model=f"m{number}"))
    worker.send({"model": "untaught", "text": "?"})
    worker.live()
    assert set(worker.live("/models")) == {"untaught", *(f"m{number}" for number in range(25))}
    last = worker.live(model="m24")["model"]
    assert (last["watched"], last["lessons"], last["rolling"]["count"]) == (False, 34, 33)


def test_a_model_past_the_limit_keeps_its_figures_beside_a_busy_one(watch):
    worker = watch(monitoring={"models": 1})
    worker.send(*lessons(30, model="quiet"))
    worker.send(*lessons(1200, model="busy"))
    worker.send({"id": "e5", "model": "quiet", "forget": True})
    quiet = worker.live(model="quiet")["model"]
    assert (quiet["watched"], quiet["rolling"]["count"]) == (False, 28)
    assert (sum(quiet["statuses"].values()), len(quiet["curve"])) == (30, 2)
    assert worker.scrape()("predictions_total", model="(other)") == 1230


def test_without_a_model_the_figures_and_the_events_are_those_of_one(watch):
    worker = watch()
    worker.send(*lessons(50, model="busy"), *lessons(5, model="other"))
    worker.send(*({"id": model, "model": model, "text": "?"} for model in ("busy", "other")))
    live = worker.live()
    assert [live["model"]["name"]] == [event["model"] for event in live["unsure"]] == ["busy"]


def test_the_share_that_needed_nobody_includes_the_layers(watch):
    worker = watch(monitoring={"models": 1}, models={"user:*": {"parent": "default"}})
    worker.send(*lessons(100))
    worker.restart(snapshot=True)
    texts = {"user:a": "worda", "user:b": "wordb", "user:c": "?", "default": "worda"}
    watch(worker).send(*({"model": model, "text": text} for model, text in texts.items()))
    assert worker.live(model="default")["model"]["needed_nobody"] == 0.75
