"""Run the named benchmarks, or all the usual ones, and print their tables."""

import argparse
import importlib
import sys
import time
import traceback

from benchmarks import common
from benchmarks.common import DATA, table, write_tables

COLUMNS = ["Job", "Ours", "Baseline", "Limit of the machine"]
# They run in this order, since `functions` uses the stores and the runs that `commands` wrote.
USUAL = (
    "generating",
    "realism",
    "homes",
    "mixing",
    "features",
    "normalizing",
    "loading",
    "training",
    "power",
    "cluster",
    "compiling",
    "commands",
    "functions",
)
NAMES = (*USUAL, "scaling", "gpu")
NEED_REAL_FILES = {"normalizing", "power", "commands", "functions"}


def tables_of(name):
    """Each of a benchmark's tables in Markdown, with the name of its marker.

    A benchmark's module has a function `rows`, which gives the rows of its one table. Or it has a
    function `tables`, which gives the name and the rows of each of several.
    """
    module = importlib.import_module(f"benchmarks.{name}")
    columns = getattr(module, "COLUMNS", COLUMNS)
    parts = module.tables() if hasattr(module, "tables") else [(name, module.rows())]
    for marker, measuring in parts:
        rows = []
        for row in measuring:
            print("measured:", *row, file=sys.stderr, flush=True)
            rows.append(row)
        used = [number for number in range(len(columns)) if any(row[number] for row in rows)]
        yield marker, table([columns[n] for n in used], ([row[n] for n in used] for row in rows))


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--page", action="store_true", help="write into docs/benchmarks.md too")
    purpose.add_argument(
        "--tiny", action="store_true", help="only check that they run; the figures mean nothing"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {unknown.pop()}")
    arguments.names = [name for name in NAMES if name in (arguments.names or USUAL)]
    if NEED_REAL_FILES.intersection(arguments.names) and not DATA.is_dir():
        parser.error(f"{DATA}: no real recordings here; set SNS_FAST_TEST_DATA")
    return arguments


def main():
    arguments = parse_arguments()
    common.tiny = arguments.tiny
    failed = []
    for name in arguments.names:
        began = time.perf_counter()
        try:
            for marker, text in tables_of(name):
                print(text, end="\n\n", flush=True)
                if arguments.page:
                    write_tables({marker: text})
        except Exception:
            # One fault should not cost the measurements of the benchmarks that follow.
            traceback.print_exc()
            failed.append(name)
        print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr, flush=True)
    if failed:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
