"""The public agent API, discovery, and the built-in agents."""
