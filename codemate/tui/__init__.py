"""The Textual front end. It shows events and collects decisions, and holds no logic."""
