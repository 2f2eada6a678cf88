"""Sites behind a sign-in. Only a run with `cookies` or `login` imports this."""
