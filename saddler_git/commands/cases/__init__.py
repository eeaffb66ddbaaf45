"""What each `cases` subcommand does."""
