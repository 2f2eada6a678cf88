"""Store the crontab's rounds, and the messages that wait to be sent."""
