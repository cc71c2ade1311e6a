"""What every embedding model offers, and how one is chosen by name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from codemate.errors import CodemateError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """One unit-length row a text. Blocks, and raises CodemateError when the model fails."""

    def close(self) -> None: ...


def open_embedder(name: str) -> Embedder | None:
    """None for `none`. The model is downloaded and loaded at its first use."""
    if name == "none":
        return None
    if name == "minilm":
        from codemate.models.minilm import MiniLM

        return MiniLM()
    raise CodemateError(f"There is no embedding model named {name}.", "Use minilm or none.")
