"""Score what an agent did. A new judge also needs its `run.judge` value in config/settings.py."""
