"""Finds and runs a sentence model. These functions are for child processes, so that the service loads none of it."""

import json
import logging
import os
from collections.abc import Callable
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any

from msgspec import Struct

SAFETENSORS = "model.safetensors"
# The smaller and quicker forms come first.
WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx", SAFETENSORS)
TOKENIZER = "tokenizer.json"
CONFIG = "config.json"
POOLING = "1_Pooling/config.json"

_MAX_TOKENS = 128
# The libraries read these as they are imported.
_QUIET = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


class ModelError(Exception):
    """The model cannot be had or run. The text says why, as the end of a sentence."""


class Files(Struct, frozen=True):
    folder: Path
    weights: str
    digest: str
    """Of the weights. It tells models apart, wherever they came from."""


def in_folder(folder: Path) -> Files:
    weights = next((name for name in WEIGHTS if (folder / name).is_file()), None)
    if weights is None or not (folder / TOKENIZER).is_file():
        raise ModelError(f"{folder} does not hold both {TOKENIZER} and one of {', '.join(WEIGHTS)}")
    with (folder / weights).open("rb") as file:
        return Files(folder, weights, file_digest(file, "sha256").hexdigest()[:32])


def from_hub(name: str) -> Files:
    """Asks the hub only for a model that is not in its cache on this machine."""
    os.environ.update(_QUIET)
    import huggingface_hub as hub

    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)  # The service reports a failure once.
    try:
        cached = [hub.try_to_load_from_cache(name, file) for file in (TOKENIZER, *WEIGHTS)]
        if isinstance(cached[0], str) and any(isinstance(path, str) for path in cached[1:]):
            return in_folder(Path(cached[0]).parent)
        offered = hub.list_repo_files(name)
        weights = next((file for file in WEIGHTS if file in offered), None)
        # The tokenizer comes last, so that a download that was cut short does not look whole.
        wanted = [*(file for file in (CONFIG, POOLING) if file in offered), weights, TOKENIZER] if weights else []
        paths = [hub.hf_hub_download(name, file) for file in wanted]
    except ModelError:
        raise
    except Exception as error:  # Its HTTP client's errors share no base with its own.
        raise ModelError(f"it could not be downloaded ({_first_line(error)})") from None
    if not paths:
        raise ModelError(f"it has none of {', '.join(WEIGHTS)}")
    return in_folder(Path(paths[-1]).parent)


def encode(files: Files, groups: list[list[str]]) -> list[bytes]:
    """Returns one vector for each group of texts."""
    os.environ.update(_QUIET)
    from app.search.vectors import packed

    try:
        # One text at a time: in a batch, a quantized model's answer for a text depends on the others.
        return [packed([_load(files)(text) for text in texts]) for texts in groups]
    except Exception as error:  # ONNX Runtime's errors have no base of their own.
        raise ModelError(f"it could not be run ({_first_line(error)})") from None


@cache
def _load(files: Files) -> Callable[[str], Any]:
    from tokenizers import Tokenizer, Truncation

    from app.search.bert import Bert

    weights, pooling = files.folder / files.weights, files.folder / POOLING
    model = Bert(weights, files.folder / CONFIG) if files.weights == SAFETENSORS else _onnx(weights)
    tokenizer = Tokenizer.from_file(str(files.folder / TOKENIZER)).compile()
    by_first_token = pooling.is_file() and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token")

    def run(text: str) -> Any:
        states = model(tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS)).ids)
        return states if states.ndim == 1 else states[0] if by_first_token else states.mean(axis=0)

    return run


def _onnx(weights: Path) -> Callable[[list[int]], Any]:
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def run(tokens: list[int]) -> Any:
        ids = np.array([tokens], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run([output], {name: given[name] for name in inputs})[0][0]

    return run


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
