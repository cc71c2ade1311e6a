"""Views that open over the conversation. Each is imported when it is first opened."""
