"""Statistics of paired rollouts: the sequential test of `accept`, and the interval of `test`."""
