"""A local sentence-embedding model in ONNX form."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import tokenizers
from msgspec import Struct
from numpy.typing import NDArray

from mcpeak.errors import FileError

Vectors = NDArray[np.float32]

_FILES = ("tokenizer.json", "onnx/model.onnx")
_LONGEST_TEXT = 256
_TOKENS_PER_BATCH = 1024

# Both libraries read these as they are imported. onnxruntime would keep a device id and events.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


class Embedded(Struct):
    """A text's unit vector, and those of its tokens without the opening and closing marks."""

    vector: Vectors
    token_ids: list[int]
    token_vectors: Vectors


class Embedder:
    def __init__(self, tokenizer_file: str, model_file: str) -> None:
        import onnxruntime

        tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=_LONGEST_TEXT)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Its idle threads would otherwise take the cores from numpy's.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def embed(self, texts: Sequence[str]) -> list[Embedded]:
        """Only texts of one length share a batch: padding costs time, and shifts the vectors."""
        plain = [text[: 20 * _LONGEST_TEXT].encode(errors="replace").decode() for text in texts]
        ids = [encoding.ids for encoding in self._tokenizer.encode_batch(plain)]
        by_length: dict[int, list[int]] = {}
        for index, row in enumerate(ids):
            by_length.setdefault(len(row), []).append(index)
        done: dict[int, Embedded] = {}
        for length, indexes in by_length.items():
            size = max(_TOKENS_PER_BATCH // length, 1)
            for start in range(0, len(indexes), size):
                batch = indexes[start : start + size]
                for index, states in zip(batch, self._run([ids[i] for i in batch]), strict=True):
                    inner = slice(1, -1)
                    done[index] = Embedded(
                        unit(states.mean(0)), ids[index][inner], unit(states[inner])
                    )
        return [done[index] for index in range(len(ids))]

    def _run(self, rows: list[list[int]]) -> Vectors:
        ids = np.array(rows, dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        states: Vectors = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        return states


class RememberingEmbedder(Embedder):
    """For work that asks about nearly the same texts again and again."""

    def __init__(self, tokenizer_file: str, model_file: str) -> None:
        super().__init__(tokenizer_file, model_file)
        self._known: dict[str, Embedded] = {}

    def embed(self, texts: Sequence[str]) -> list[Embedded]:
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        self._known.update(zip(new, super().embed(new), strict=True))
        return [self._known[text] for text in texts]


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Vectors = vectors / np.maximum(lengths, 1e-9)
    return scaled


@cache
def load_embedder(model: str, *, remembers: bool = False) -> Embedder:
    """`model` is a folder, or the name of one on the Hugging Face hub, fetched on first use."""
    files = [
        _local(Path(model), name) if os.path.isdir(model) else _fetched(model, name)
        for name in _FILES
    ]
    try:
        return (RememberingEmbedder if remembers else Embedder)(*files)
    except Exception as error:
        # Both libraries raise plain exceptions for a damaged file.
        raise FileError(f"Cannot load the model {model}: {error}") from error


def _local(folder: Path, name: str) -> str:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return str(path)
    raise FileError(f"The model folder {folder} has no {name}.")


def _fetched(model: str, name: str) -> str:
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(model, name)
    except (OSError, ValueError) as error:
        hint = f"Download {' and '.join(_FILES)} into a folder, and name that with --embeddings."
        raise FileError(
            f"Cannot fetch the model {model} from huggingface.co.", hint=hint
        ) from error
