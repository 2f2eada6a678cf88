"""Harvest a site: from its frontier to its stored rows."""
