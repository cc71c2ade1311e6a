"""Drives semble, which lives in a virtual environment of its own."""

import json
import os
import subprocess
from hashlib import sha256
from pathlib import Path

from benchmarks.retrieval.cases import PASSAGES

SCRIPT = Path(__file__).with_name("semble_peer.py")


def add_peer_option(parser):
    parser.add_argument("--semble", type=Path, help="a virtual environment with semble 0.7.0")


def peer_environment(options, cache):
    model = options.work.resolve() / "semble-stand-in"
    if not model.exists():
        subprocess.run([options.semble / "bin/python", "-P", SCRIPT, "stand-in", model], check=True)
    return os.environ | {"SEMBLE_MODEL_NAME": str(model), "SEMBLE_CACHE_LOCATION": str(cache)}


def peer_rankings(root, commit, queries, options):
    """For each query, the paths of semble's passages. They are kept, since they never change."""
    name = sha256(json.dumps([commit, queries]).encode()).hexdigest()
    kept = options.work / "semble-answers" / f"{name}.json"
    if not kept.exists():
        answers = subprocess.check_output(
            [options.semble / "bin/python", "-P", SCRIPT, "answer", root, str(PASSAGES)],
            input=json.dumps(queries).encode(),
            env=peer_environment(options, options.work.resolve() / "semble-cache"),
        )
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(answers)
    return json.loads(kept.read_bytes())
