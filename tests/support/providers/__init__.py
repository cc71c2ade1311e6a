"""Loopback servers that speak providers' wire formats, and refuse what those providers refuse."""
