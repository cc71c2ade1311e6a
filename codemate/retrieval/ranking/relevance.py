"""Judges whether a passage is clearly about a message that may not be about the code at all."""

from codemate.retrieval.ranking.evidence import Evidence


def relevance(evidence: Evidence, chunk: int) -> float:
    return 0.0
