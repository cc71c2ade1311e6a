"""Memory records, their TOML store, organising, recall, learning and rules."""
