"""Chunks, keyword and vector indexes, history and ranking."""
