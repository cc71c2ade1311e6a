"""Learns from conversations: a model proposes memories, and code decides."""
