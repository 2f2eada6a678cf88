"""Run the search server and the web pages."""
