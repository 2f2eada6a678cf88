"""Run a command, and print what the system counted for it: exact, where sampling misses a peak."""

import json
import resource
import subprocess
import sys
from pathlib import Path


def main() -> None:
    status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=False).returncode
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    # A process's counters include those of the children that it has waited for.
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    cpu, peak, written = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024, counters["wchar"]
    print(json.dumps([cpu, peak / 1e6, int(written) / 1e6]))
    sys.exit(status)


if __name__ == "__main__":
    main()
