"""Read a repository as a newcomer would, and propose settings for it. Nothing in it is run."""
