"""Measures memory: its judgement, its speed, its durability and its effect on answers."""
