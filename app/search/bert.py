"""Runs a BERT encoder from its safetensors weights, for a model that has no ONNX export."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

_WORDS = "embeddings.word_embeddings.weight"

Matrix = NDArray[Any]


class Bert:
    def __init__(self, weights: Path, config: Path) -> None:
        self._config = json.loads(config.read_bytes())
        kind = self._config.get("model_type"), self._config.get("hidden_act")
        if kind != ("bert", "gelu") or self._config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError("only a plain BERT model runs without an ONNX export")
        file: Any = safe_open(weights, "numpy")
        names = {name.removeprefix("bert."): name for name in file.keys()}  # noqa: SIM118
        # The vocabulary is most of a multilingual model, so it stays on disk.
        self._words = file.get_slice(names.pop(_WORDS))
        self._weights = {short: file.get_tensor(name).astype(np.float32) for short, name in names.items()}

    def __call__(self, ids: list[int]) -> Matrix:
        """Returns a row for each token."""
        states = np.concatenate([self._words[id : id + 1] for id in ids])
        states = states + self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        states = self._normalized("embeddings", states + self._weights["embeddings.token_type_embeddings.weight"][0])
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            states = self._added(f"{layer}.attention.output", self._attend(f"{layer}.attention.self", states), states)
            states = self._added(f"{layer}.output", _gelu(self._linear(f"{layer}.intermediate.dense", states)), states)
        return states

    def _attend(self, name: str, states: Matrix) -> Matrix:
        by_head = len(states), self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(by_head).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        return np.reshape((shares / shares.sum(axis=2, keepdims=True) @ value).swapaxes(0, 1), states.shape)

    def _added(self, name: str, change: Matrix, states: Matrix) -> Matrix:
        return self._normalized(name, states + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, states: Matrix) -> Matrix:
        return np.asarray((self._weights[f"{name}.weight"] @ states.T).T + self._weights[f"{name}.bias"])

    def _normalized(self, name: str, states: Matrix) -> Matrix:
        spread = np.sqrt(states.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(axis=1, keepdims=True)) / spread
        return np.asarray(scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"])


def _gelu(values: Matrix) -> Matrix:
    """The usual approximation, since numpy has no error function."""
    return np.asarray(values / 2 * (1 + np.tanh(0.7978846 * values * (1 + 0.044715 * values * values))))
