"""POST a file, and save the answer."""
