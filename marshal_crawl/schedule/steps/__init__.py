"""Provide the built-in steps.

Each is named in pyproject.toml, as the steps of other packages are.
"""
