"""crontab.xml, from bytes to threads. Nothing here runs anything."""
