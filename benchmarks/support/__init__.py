"""What the benchmarks share: servers, sites, timing and the printed table."""
