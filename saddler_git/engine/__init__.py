"""A run in progress: its store, the schedulers of rollouts and sessions, and the budget."""
