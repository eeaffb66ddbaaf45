"""`task`: the search of `iterate`, with a coding agent or a person writing the patches."""
