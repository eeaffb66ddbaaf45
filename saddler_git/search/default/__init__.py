"""The default search: one statistical model of all rollouts decides what to buy and keep."""
