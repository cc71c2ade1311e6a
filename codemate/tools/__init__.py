"""What a model may do: read, search, edit and run, with approval and undo."""
