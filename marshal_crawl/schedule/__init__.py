"""Run a crontab: its steps, its rounds, and the scheduler that starts them."""
