"""`make bench`: runs the `main` of every `bench_NAME.py` here, or of the names given."""

import pkgutil
import sys
from importlib import import_module

import benchmarks

PREFIX = "bench_"


def main() -> None:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [each.name.removeprefix(PREFIX) for each in modules if each.name.startswith(PREFIX)]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(known)}.")
    for name in sys.argv[1:] or known:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{PREFIX}{name}").main()


main()
