"""Checks out the public repositories that benchmarks run on."""

import argparse
import subprocess
from pathlib import Path


def add_clones_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--clones",
        type=Path,
        help="a folder of local clones, each named OWNER+NAME or NAME; the default is GitHub",
    )


def check_out(repository: str, into: Path, clones: Path | None = None, commit: str = "") -> Path:
    """Put `OWNER/NAME` in the folder `into`, at `commit` if given. An earlier clone is reused."""
    if not (into / ".git").exists():
        _git("clone", "--quiet", _source(repository, clones), str(into))
    if commit:
        _git("-C", str(into), "checkout", "--quiet", "--force", "--detach", commit)
    return into


def _source(repository: str, clones: Path | None) -> str:
    if clones is None:
        return f"https://github.com/{repository}.git"
    owner, name = repository.split("/")
    # A fork holds the same commits, so any owner will do when the named one is missing.
    for folder in (clones / f"{owner}+{name}", clones / name, *sorted(clones.glob(f"*+{name}"))):
        for candidate in (folder, folder / "repo"):
            if (candidate / ".git").exists() or (candidate / "HEAD").is_file():
                return str(candidate)
    raise SystemExit(f"{clones} holds no clone of {repository}. Clone it there as {owner}+{name}.")


def _git(*arguments: str) -> None:
    subprocess.run(["git", *arguments], check=True)
