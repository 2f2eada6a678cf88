"""Store harvests: runs, visits, responses and the latest state of each page."""
