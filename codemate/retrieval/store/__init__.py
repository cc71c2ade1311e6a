"""Keeps the keyword index on disk, and in step with the files."""
