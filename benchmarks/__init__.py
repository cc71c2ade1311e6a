"""Measurements of codemate. Each runs as `python -m benchmarks.AREA.NAME`."""
