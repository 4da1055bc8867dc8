"""Runs the benchmarks named on the command line, or all, and prints a Markdown table."""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

found = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
if unknown := set(sys.argv[1:]) - set(found):
    sys.exit(f"no benchmark named {', '.join(unknown)}; choose from {', '.join(found)}")
git = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
print(f"{machine}, Python {platform.python_version()}, {git}\n")
print("| Measure | Figure | Target | | Detail |\n| --- | --- | --- | --- | --- |")
for name in sys.argv[1:] or found:
    for row in import_module(f"bench_{name}").rows():
        print(row, flush=True)
