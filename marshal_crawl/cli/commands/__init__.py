"""Declare the commands. Each module's `register` function adds its own to the program."""
