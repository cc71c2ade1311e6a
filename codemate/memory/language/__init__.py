"""Reads what a sentence in English, Chinese or Japanese says, with word lists and no model."""
