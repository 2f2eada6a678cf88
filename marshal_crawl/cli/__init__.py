"""Provide the commands, which are the only code that prints or exits."""
