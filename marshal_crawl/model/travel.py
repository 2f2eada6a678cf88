"""What may go into a job for another machine: no file of this one, and no literal secret."""

import re

from marshal_crawl.model import values
from marshal_crawl.model.options import SPECS, Options, attribute_of

_FILES = ("cookies", "extract", "process")
_NAMED = r"\0+"
# What may stand around the variables, each of which is written as NUL here.
_HARMLESS = {
    "headers": rf"\0+|[\w-]+\s*:\s*((?i:basic|bearer|token) )?{_NAMED}",
    "proxy": r"(\w+://)?(([^:@/]*:)?\0+@)?[^@]*",
    "login": r"[^@?#]*",
}


def is_only_named(text: str, form: str = _NAMED) -> bool:
    """Whether a secret value gives nothing away, since the environment has its secret part."""
    return not text or re.fullmatch(form, values.mark_variables(text.strip(), "\0")) is not None


def can_travel(options: Options) -> bool:
    if any(getattr(options, name) for name in _FILES):
        return False
    typed = [(attribute_of(name), text) for layer in options.typed for name, text in layer]
    return all(
        is_only_named(text, _HARMLESS.get(name, _NAMED))
        for name, text in typed
        if SPECS[name].secret
    )
