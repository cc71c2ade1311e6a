"""Scores files and passages against a query."""
