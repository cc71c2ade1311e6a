"""The folder of stored-format samples, which every later release must open."""

from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"
