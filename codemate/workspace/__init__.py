"""The git tree, project identity, trust, settings, safe file access and secret detection."""
