"""Tell a thread's owner of changes, failure and recovery."""
