"""One session with a provider, from its start to its result, whatever its task."""
