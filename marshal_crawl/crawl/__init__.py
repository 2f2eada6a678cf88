"""Run what harvests and themes share: the loop, fetching, and judging a round."""
