"""All git access: a run's journal, traces, commits and refs, and the user's repository."""
