"""The default search and the papers' presets. They do no I/O."""
