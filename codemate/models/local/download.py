"""Finds a model's files on disk, or downloads them from the hub with progress."""

import json
import os
import time
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from codemate.errors import CodemateError
from codemate.models.local.compat import route_hub_requests
from codemate.runtime.network import connection_advice

_WANTED = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja", "*.tiktoken")
_OTHER_RUNTIMES = ("onnx/*", "openvino/*", "original/*", "runs/*", "consolidated*")


def cached_folder(source: str) -> Path | None:
    """The folder that holds all of a model, if there is one. Never uses the network."""
    if os.path.isabs(source):
        return Path(source) if os.path.isdir(source) else None
    from huggingface_hub import try_to_load_from_cache

    try:
        config = try_to_load_from_cache(source, "config.json")
    except ValueError:  # Not a hub id, which a download reports.
        return None
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _has_weights(folder) else None


def fetch(source: str, tell: Callable[[str], None]) -> Path:
    """The model's folder. The hub is asked only when the model is not there yet."""
    if folder := cached_folder(source):
        return folder
    if os.path.isabs(source):
        raise CodemateError(f"There is no folder {source}.", "Correct it, or pick one with /model.")
    from huggingface_hub import errors

    tell(f"Looking up {source}")
    route_hub_requests()
    try:
        return _download(source, tell)
    except (errors.HFValidationError, errors.RepositoryNotFoundError) as error:
        raise CodemateError(
            f"The Hugging Face hub has no open model named {source}.",
            "Check the name, start a folder's name with ./, or set HF_TOKEN for a gated model.",
        ) from error
    except CodemateError:
        raise
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
        raise CodemateError(
            f"Could not download {source}: {reason}.",
            connection_advice(error)
            or "Check the name, the network and the disk. HF_ENDPOINT selects a mirror of the hub.",
        ) from error


def _download(source: str, tell: Callable[[str], None]) -> Path:
    from huggingface_hub import HfApi, hf_hub_download

    listed = HfApi().model_info(source, files_metadata=True, timeout=30).siblings or []
    sizes = {file.rfilename: file.size or 0 for file in listed if _is_wanted(file.rfilename)}
    if not any(name.endswith(".safetensors") for name in sizes):
        raise CodemateError(
            f"{source} has no weights in the safetensors format.",
            "Choose another model; run a GGUF file with Ollama or llama.cpp.",
        )
    bar = _progress_bar(source, sum(sizes.values()), tell)
    # Weights come last, so a folder that has them is complete.
    names = sorted(sizes, key=lambda name: (name.endswith(".safetensors"), "/" not in name))
    paths = {name: str(hf_hub_download(source, name, tqdm_class=bar)) for name in names}
    return Path(paths[names[-1]]).parents[names[-1].count("/")]


def _is_wanted(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _WANTED) and not any(
        fnmatch(name, pattern) for pattern in _OTHER_RUNTIMES
    )


def _has_weights(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    if not index.exists():
        return (folder / "model.safetensors").exists()
    shards = json.loads(index.read_bytes())["weight_map"].values()
    return all((folder / shard).exists() for shard in set(shards))


def _progress_bar(source: str, total: int, tell: Callable[[str], None]) -> Any:
    """A class that the hub's client takes for tqdm. One count runs across all the files."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """A progress bar that reports instead of drawing."""

        announced = 0  # A mirror may list no sizes, and then they are known file by file.
        received = 0.0
        told_at = 0.0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]
            Bar.announced += options.get("total") or 0
            self.update(options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            Bar.received += n or 0
            if time.monotonic() - Bar.told_at > 0.25:
                Bar.told_at = time.monotonic()
                expected = max(total, Bar.announced, Bar.received)
                amount = f": {Bar.received / 1e6:,.0f} of {expected / 1e6:,.0f} MB"
                tell(f"Downloading {source}{amount if expected >= 1e6 else ''}")

    return Bar
