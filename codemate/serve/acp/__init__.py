"""Runs codemate inside editors that speak the Agent Client Protocol."""
