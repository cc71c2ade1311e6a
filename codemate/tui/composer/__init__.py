"""Where the user types: the prompt and its completion menu."""
