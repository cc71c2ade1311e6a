"""How quickly the interface starts, echoes and draws, and the pictures of it."""
