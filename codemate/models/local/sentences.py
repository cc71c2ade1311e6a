"""Embeds text with sentence-transformers."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        import transformers
        from sentence_transformers import SentenceTransformer

        transformers.logging.disable_progress_bar()
        self._model = SentenceTransformer(
            str(folder), local_files_only=True, trust_remote_code=False
        )

    def run(self, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
        vectors = self._model.encode(job["texts"], show_progress_bar=False).astype("float32")
        yield {"done": True, "vectors": base64.b64encode(vectors.tobytes()).decode()}
