"""How `fixtures/b9b90df.pickle.xz` was made. Never rewrite it.

With that commit's package on PYTHONPATH: `python -P tests/pickles.py FILE`.
"""

import json
import lzma
import os
import pickle
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from streamnb import Classifier


def lessons(seed, count, as_bag=False):
    chance = random.Random(seed)
    for _ in range(count):
        y = int(chance.random() * (1 + seed))
        words = [f"w{int(chance.random() * 9) + 4 * y}" for _ in range(5)]
        x = {"body": " ".join(words), "size": chance.random() + y, "plan": words[0]}
        x |= {"tags": words[1:3], "vector": [chance.random() + y, chance.random()]}
        yield dict.fromkeys(words, 2) if as_bag else x, y


def go_on(model):
    """Its probabilities, through further lessons that bring a new class, and an unlearning."""
    told = []
    for x, y in lessons(2, 15, as_bag=model.numbers == "counts"):
        told.append(model.predict_proba_one(x))
        model.learn_one(x, y)
    model.unlearn_one(x, y)
    return [*told, model.predict_proba_one(x)]


def _taught(model):
    for x, y in lessons(1, 40, as_bag=model.numbers == "counts"):
        model.learn_one(x, y)
    return model


def _loaded_layer():
    events = [
        {"text": {"body": x.pop("body")}, "features": x, "label": y, "model": model}
        for model, count in (("default", 40), ("ann", 5))
        for x, y in lessons(1, count)
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = {"STREAMNB_STATE": f"{folder}/state", "STREAMNB_MODELS__ANN__PARENT": "default"}
        for arguments in ["run"], ["export", f"{folder}/ann", "--model", "ann"]:
            subprocess.run(
                [sys.executable, "-P", "-m", "streamnb", *arguments],
                input="\n".join(map(json.dumps, events)).encode(),
                stdout=subprocess.DEVNULL,
                env=os.environ | settings,
                check=True,
            )
        return Classifier.load(f"{folder}/ann")


def _of_the_first_release():
    file = Path(__file__).parent / "models" / "fixtures" / "1.pickle.xz"
    return pickle.loads(pickle.loads(lzma.decompress(file.read_bytes()))[0][0])


if __name__ == "__main__":
    models = {
        "adaptive": _taught(Classifier(text=["body"])),
        "classic": _taught(Classifier("classic", 0.5, "bernoulli", {0: 0.2}, text=["body"])),
        "bags": _taught(Classifier(numbers="counts")),
        "layer": _loaded_layer(),
        "pickled again": _taught(_of_the_first_release()),
    }
    assert models["layer"]._parent
    cases = {name: (pickle.dumps(model), go_on(model)) for name, model in models.items()}
    Path(sys.argv[1]).write_bytes(lzma.compress(pickle.dumps(cases)))
