"""Guess the settings for `init` from a repository's files. None of its code is run."""
