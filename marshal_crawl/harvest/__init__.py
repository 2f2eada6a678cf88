"""One walk of a site, from its frontier to its stored rows."""
