"""Sending a file by POST and saving the answer."""
