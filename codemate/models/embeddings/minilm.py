"""Embeds text with all-MiniLM-L6-v2, quantised, on onnxruntime."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codemate.errors import CodemateError
from codemate.models.local.compat import cached_file, route_hub_requests
from codemate.runtime.network import connection_advice
from codemate.workspace.text import encodable

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")


class MiniLM:
    """The default embedding model, run through ONNX with no torch."""

    name = "minilm"

    def __init__(self) -> None:
        self._loading = threading.Lock()
        self._model: tuple[Any, Any] | None = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # One text a run: quantisation ranges span a batch, so neighbours would shift a vector.
        return np.array([self._embed_one(text) for text in texts], np.float32).reshape(-1, 384)

    def close(self) -> None:
        self._model = None

    def _embed_one(self, text: str) -> NDArray[np.float32]:
        with self._loading:
            tokenizer, session = self._model = self._model or self._load()
        ids = np.array([tokenizer.encode(encodable(text)).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)

    def _load(self) -> tuple[Any, Any]:
        vocabulary, model = map(_download, _FILES)

        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Short texts gain little from more threads, and the user's other work needs the cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            tokenizer = Tokenizer.from_file(vocabulary)
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # Both libraries raise plain exceptions for a damaged file.
            raise CodemateError(
                f"The embedding model {REPOSITORY} is damaged, so search runs on keywords.",
                f"Delete {Path(vocabulary).parents[2]}, and it will be downloaded again.",
            ) from error
        tokenizer.no_padding()
        tokenizer.enable_truncation(256)
        return tokenizer, session


def is_downloaded() -> bool:
    return all(cached_file(REPOSITORY, name) for name in _FILES)


def _download(name: str) -> str:
    if cached := cached_file(REPOSITORY, name):
        return str(cached)

    import huggingface_hub as hub

    try:
        route_hub_requests()
        # A download retries for half a minute before it admits that there is no network.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, name, revision=REVISION))
        return str(hub.hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        fix = str(error) if isinstance(error, CodemateError) else connection_advice(error)
        raise CodemateError(
            f"Could not download the embedding model {REPOSITORY}. Search runs on keywords.",
            fix or "Check the network; HF_ENDPOINT selects a mirror of huggingface.co.",
        ) from error
