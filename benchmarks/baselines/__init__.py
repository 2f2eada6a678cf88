"""The other tools, set up as their manuals suggest. Each runs as a process of its own."""
