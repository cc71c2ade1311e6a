"""The screen that connects and changes the model."""
