"""Read a theme's `[hold]` table: the thresholds that crawl/judgement.py goes by."""

from dataclasses import dataclass

from marshal_crawl.model.toml_table import TomlTable

_SHARES = ("misfits", "emptied", "vanished")


@dataclass(frozen=True)
class HoldRules:
    """A round is held above these percentages, so 100 holds none."""

    misfits: int = 30
    emptied: int = 50
    vanished: int = 50
    # So many pages or records must be affected.
    least: int = 3


def read_hold_rules(top: TomlTable) -> HoldRules:
    table = top.child(top.get("hold", dict) or {}, "hold")
    table.allow(*_SHARES, "least")
    given = {}
    for name, value in table.values.items():
        if type(value) is int and (0 <= value <= 100 if name in _SHARES else value > 0):
            given[name] = value
        else:
            expected = "a percentage from 0 to 100" if name in _SHARES else "above 0"
            table.complain(name, f"{name} must be a whole number, {expected}, with no quotes.")
    return HoldRules(**given)
