"""Download everything by one path: robots.txt, host limits, the address guard, retries."""
