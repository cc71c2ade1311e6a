"""Fits the prompt, runs the tool loop, and keeps and compacts conversations."""
