"""The MCP client: other programs' tools, offered to the model beside the built-in ones."""
