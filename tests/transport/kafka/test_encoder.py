import signal

from tests.runtime.test_encoder import LESSONS, NAME, QUESTIONS, encoder_from_hub


def test_a_second_worker_takes_the_encoder_from_the_log_and_keeps_it_through_a_kill(site):
    encoder_from_hub()
    site.create("events", 2)
    first = site.start("a", model__encoder=NAME)
    site.produce([{"id": lesson["id"], "text": lesson["text"]} for lesson in LESSONS])
    site.produce([{"id": lesson["id"], "label": lesson["label"]} for lesson in LESSONS], 1)
    site.drain()
    second = site.start("b")
    site.agreed(first, second, classes={"animals": 5, "money": 5})
    first.stop(signal.SIGKILL)
    second.stop(signal.SIGKILL)
    site.start("b")
    site.produce([{"id": text, "text": text} for text in QUESTIONS])
    site.drain()
    verdicts = {prediction["id"]: prediction["label"] for prediction in site.values("predictions")}
    assert verdicts.items() >= QUESTIONS.items()
