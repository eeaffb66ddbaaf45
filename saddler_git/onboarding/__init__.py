"""What comes before a first run: `init`, `doctor`, `demo` and the templates."""
