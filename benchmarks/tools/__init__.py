"""Measures edits, checkpoints and the time between a tool and the next request."""
