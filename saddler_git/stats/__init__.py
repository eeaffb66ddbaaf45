"""What paired rollouts show, at a stated error rate."""
