"""`run.capture`: record an agent's model and tool calls on loopback, with no change to its code."""
