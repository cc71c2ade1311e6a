"""Makes, keeps and searches the vectors of chunks."""
