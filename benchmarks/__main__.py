"""`make bench`: run the `main` of every `bench_NAME.py` here, or of the names given."""

import pkgutil
import sys
from importlib import import_module

import benchmarks
from benchmarks.support.report import print_targets

PREFIX = "bench_"
# They give the top of the table of targets.
FIRST = ("harvest", "peers", "recrawl", "browser")


def main() -> None:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [each.name.removeprefix(PREFIX) for each in modules if each.name.startswith(PREFIX)]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(known)}.")
    try:
        for name in sys.argv[1:] or dict.fromkeys([*FIRST, *known]):
            print(f"\n## {name}\n", flush=True)
            import_module(f"benchmarks.{PREFIX}{name}").main()
    finally:
        print_targets()


main()
