"""Store the workers of a run, their claims and their shares of each host."""
