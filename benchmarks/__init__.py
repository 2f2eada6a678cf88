"""Whole processes, timed side by side against servers on loopback."""
