"""Read what users asked, and what they were told, from the files that tracing tools export."""
