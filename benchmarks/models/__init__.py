"""Measures the built-in model, and the time from a question to its request."""
