"""Runs commands, and decides which of them need approval."""
