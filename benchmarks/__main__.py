"""Run the named benchmarks, or all of them, and print Markdown tables."""

import argparse
import importlib

from benchmarks.common import DATA

NAMES = (
    "generating",
    "realism",
    "mixing",
    "normalizing",
    "commands",
    "cluster",
    "loading",
    "training",
    "power",
)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=", ".join([*NAMES, "gpu", "results"])
    )
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - {*NAMES, "gpu", "results"}:
        parser.error(f"no benchmark is named {unknown.pop()}")
    if not DATA.is_dir():
        parser.error(f"{DATA}: no real recordings here; set SNS_FAST_TEST_DATA")
    for name in names:
        importlib.import_module(f"benchmarks.{name}").main()


if __name__ == "__main__":
    main()
