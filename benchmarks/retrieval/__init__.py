"""Accuracy and speed of search, and the fitting of its weights."""
