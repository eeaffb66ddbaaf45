"""One transcript of an agent's model and tool calls, read from many formats."""
