"""Read crontab.xml."""
