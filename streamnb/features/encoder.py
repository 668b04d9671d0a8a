"""Sentence encoders in ONNX form: finding their files, and turning a text into a vector."""

import hashlib
import logging
import os
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamnb.errors import StreamnbError, needs_extra

logger = logging.getLogger(__name__)

TOKENS = 128  # read of a text. The time grows with them, and the start says what a text is about.
CHARACTERS = 20 * TOKENS  # given to the tokenizer

_TOKENIZER = "tokenizer.json"
# The first that exists is used. A quantized network is smaller and faster, and about as accurate.
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_NEEDED = f"an encoder needs {_TOKENIZER}, and onnx/model.onnx or onnx/model_quantized.onnx"
_PACKAGES = ("onnxruntime", "tokenizers", "huggingface_hub")


class Encoder(NamedTuple):
    """Where an encoder's files are. It is small, so that it can be sent to a reader."""

    name: str  # on the hub, or the absolute path of a folder
    digest: str
    tokenizer_path: str
    network_path: str


def find(name: str) -> Encoder:
    """The encoder in a folder, or else the one of this name on the hub. Raises StreamnbError."""
    if not all(map(find_spec, _PACKAGES)):
        raise needs_extra(f"the encoder {name!r}", "encoder")
    folder = os.path.abspath(os.path.expanduser(name))
    if os.path.isdir(folder):
        name, paths = folder, _in_folder(folder)
    elif name.startswith(("/", ".", "~")):
        raise StreamnbError(f"there is no encoder in {folder}: it is not a folder")
    else:
        paths = _from_hub(name)
    encoder = Encoder(name, _digest(_contents(paths)), *paths)
    load(encoder)
    return encoder


@lru_cache(maxsize=8)
def load(encoder: Encoder) -> "Network":
    """Once in each process. Raises StreamnbError."""
    contents = _contents((encoder.tokenizer_path, encoder.network_path))
    if _digest(contents) != encoder.digest:
        raise StreamnbError(f"the files of the encoder {encoder.name!r} changed while in use")
    try:
        network = Network(*contents)
        network.encode("a trial")
    except Exception as error:  # neither library has a class for its errors
        raise StreamnbError(
            f"cannot use {encoder.name!r} as a sentence encoder: {str(error)[:300]}"
        ) from None
    return network


class Network:
    def __init__(self, tokenizer: bytes, network: bytes) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports its use to Microsoft
        import onnxruntime
        import tokenizers

        settings = tokenizers.Tokenizer.from_str(tokenizer.decode("utf-8-sig"))
        settings.padding = None
        settings.truncation = tokenizers.Truncation(max_length=TOKENS)
        self._tokenizer = settings.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the readers use the further cores
        options.log_severity_level = 4  # errors reach us as exceptions
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [input.name for input in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def encode(self, text: str) -> list[float]:
        """The mean of the tokens' vectors, with length 1.

        One text at a time: a quantized network scales its numbers by the largest in the batch, so
        a text's vector would depend on its neighbours (invariant 5).
        """
        ids = np.array([self._tokenizer.encode(text[:CHARACTERS]).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        [output] = self._session.run([self._output], {name: inputs[name] for name in self._inputs})
        mean = output.reshape(-1, output.shape[-1]).mean(axis=0, dtype=np.float32)
        length = np.linalg.norm(mean)
        if not 0 < length < np.inf:
            raise ValueError("the encoder gave a vector without a direction")
        vector: list[float] = (mean / length).tolist()
        return vector


def _in_folder(folder: str) -> tuple[str, str]:
    tokenizer = os.path.join(folder, _TOKENIZER)
    networks = (os.path.join(folder, file) for file in _NETWORKS)
    network = next(filter(os.path.isfile, networks), None)
    if network is None or not os.path.isfile(tokenizer):
        raise StreamnbError(f"there is no encoder in {folder}: {_NEEDED}")
    return tokenizer, network


def _from_hub(name: str) -> tuple[str, str]:
    from huggingface_hub import errors

    try:
        tokenizer = _hub_file(name, _TOKENIZER)
        network = tokenizer and next(filter(None, (_hub_file(name, f) for f in _NETWORKS)), None)
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise StreamnbError(
            f"the encoder {name!r} is neither a folder nor a model on the Hugging Face hub. "
            "Check the name; a private model needs HF_TOKEN."
        ) from None
    except Exception as error:  # of the network, a proxy, the hub or the disk
        raise StreamnbError(
            f"cannot download the encoder {name!r} ({type(error).__name__}). Check the name, the "
            "network, and that HF_HOME can be written. Or copy its files into a folder from a "
            f"machine that has a network, and give that folder as the encoder: {_NEEDED}."
        ) from None
    if not (tokenizer and network):
        raise StreamnbError(f"{name!r} is no sentence encoder in ONNX form: {_NEEDED}")
    return tokenizer, network


def _hub_file(name: str, file: str) -> str | None:
    """None if the model has no such file. What is in the hub's cache is never asked for again, so
    a later start needs no network, and a change on the hub does not reach a model in use."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    if (cached := try_to_load_from_cache(name, file)) is not None:
        return cached if isinstance(cached, str) else None
    logger.warning("downloading %s of the encoder %s, this once", file, name)
    try:
        return hf_hub_download(name, file)
    except errors.RemoteEntryNotFoundError:
        return None


def _contents(paths: tuple[str, str]) -> list[bytes]:
    try:
        return [Path(path).read_bytes() for path in paths]
    except OSError as error:
        raise StreamnbError(
            f"cannot read the encoder's {error.filename}: {error.strerror}"
        ) from None


def _digest(contents: list[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(file).digest() for file in contents)).hexdigest()
