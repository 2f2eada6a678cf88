"""Sign in to sites. Only a run with `cookies` or `login` imports this."""
