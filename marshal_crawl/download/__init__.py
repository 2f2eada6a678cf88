"""The one download path: robots.txt, host limits, the address guard, retries."""
