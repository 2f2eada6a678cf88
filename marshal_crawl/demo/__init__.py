"""Provide a small site that ships with the package, so that everything can be tried with no
network.
"""
