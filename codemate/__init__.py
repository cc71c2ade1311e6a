"""A terminal coding assistant that knows your repository and remembers how you work."""
