"""The search server and the web pages."""
