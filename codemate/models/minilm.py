"""Embeds text with all-MiniLM-L6-v2, quantised, on onnxruntime."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codemate.errors import CodemateError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"


class MiniLM:
    name = "minilm"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # One text a run: quantisation ranges span a batch, so neighbours would shift a vector.
        return np.stack([self._embed_one(text) for text in texts])

    def close(self) -> None:
        self.__dict__.pop("_model", None)

    def _embed_one(self, text: str) -> NDArray[np.float32]:
        tokenizer, session = self._model
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), dtype=np.float32)

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(_download("tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        # Short texts gain little from more threads, and the user's other work needs the cores.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        model = _download("onnx/model_quantized.onnx")
        return tokenizer, onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, name), str):
        return cached
    try:
        return str(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise CodemateError(
            f"Could not download the embedding model {REPOSITORY}.",
            "Search runs on keywords until the network is back.",
        ) from error
