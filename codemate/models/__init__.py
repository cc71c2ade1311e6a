"""Chat and embedding models behind small Protocols."""
