"""Run the benchmarks one after another, and write their figures into docs/benchmarks.md.

    python -m benchmarks [--tables FOLDER] [NAME ...]

What a benchmark prints replaces the text between `<!-- NAME -->` and `<!-- end -->` there. One
that fails, or lacks its peer or its tables, leaves its figures as they were.
"""

import argparse
import platform
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "benchmarks.md"
NEED_TABLES = ("accuracy", "audit", "halves", "kplans", "ordinary", "scale")
MISSED_A_MARK = 3  # the exit code of a benchmark that ran to its end and missed a mark


def machine() -> str:
    about = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", about.read_text() if about.exists() else "")
    return (
        f"{psutil.cpu_count()} cores of {found[1] if found else platform.machine()}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Python {platform.python_version()}"
    )


def figures(name: str, tables: Path | None) -> str | None:
    folder = [str(tables.resolve())] if tables and name in NEED_TABLES else []
    command = [sys.executable, "-m", f"benchmarks.{name}", *folder]
    run = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    print(run.stdout, flush=True)
    ran = run.returncode in (0, MISSED_A_MARK) and not run.stdout.startswith("Skipped")
    return run.stdout.strip() if ran else None


def main() -> int:
    known = [
        name for name in re.findall(r"<!-- (\w+) -->", PAGE.read_text("utf-8")) if name != "end"
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="the planted and real tables, and their judges")
    parser.add_argument("names", nargs="*", help=f"some of: {' '.join(known)}")
    given, failed = parser.parse_args(), []
    if unknown := set(given.names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()}")
    for name in given.names or known:
        print(f"== {name}", flush=True)
        if (text := figures(name, given.tables)) is None:
            failed.append(name)
            continue
        before, start, rest = PAGE.read_text("utf-8").partition(f"<!-- {name} -->")
        after = rest[rest.index("<!-- end -->") :]
        stamp = f"*Measured on {date.today()}: {machine()}.*"
        PAGE.write_text(f"{before}{start}\n{text}\n\n{stamp}\n{after}", "utf-8")
    if failed:
        print(f"Not measured: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
