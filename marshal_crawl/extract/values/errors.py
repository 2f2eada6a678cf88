"""Say why a page's text gives no number or date."""


class Unreadable(ValueError):
    """The text holds no such value, as with a price of "on request"."""


class Ambiguous(ValueError):
    """The text reads two ways, and only the theme can say which is right."""
