"""A module for each command. Its `register` function adds it to the program."""
