"""Run the named benchmarks, or all but `gpu` and `results`, and print their table."""

import argparse
import importlib
import re

from benchmarks.common import DATA, ROOT, table

PAGE = ROOT / "docs" / "benchmarks.md"
COLUMNS = ["Job", "Ours", "Baseline", "Limit of the machine", "Command"]
USUAL = (
    "generating",
    "realism",
    "mixing",
    "normalizing",
    "loading",
    "training",
    "power",
    "cluster",
    "commands",
    "functions",
)
NAMES = (*USUAL, "gpu", "results")


def update_page(name, lines):
    """Replace one benchmark's rows, or add them at the end of the table."""
    page = PAGE.read_text("utf-8")
    own = re.search(rf"(^\|.*\| `{name}` \|\n)+", page, re.MULTILINE)
    begin, end = own.span() if own else [page.rindex("|\n") + 2] * 2
    PAGE.write_text(page[:begin] + "".join(lines) + page[end:], "utf-8")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--page", action="store_true", help=f"write the rows into {PAGE.name} too")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"no benchmark is named {unknown.pop()}")
    if not DATA.is_dir():
        parser.error(f"{DATA}: no real recordings here; set SNS_FAST_TEST_DATA")
    for name in arguments.names or USUAL:
        module = importlib.import_module(f"benchmarks.{name}")
        if name == "results":
            module.main()
            continue
        text = table(COLUMNS, ([*row, f"`{name}`"] for row in module.rows())) + "\n"
        print(text, flush=True)
        if arguments.page:
            update_page(name, text.splitlines(keepends=True)[2:])


if __name__ == "__main__":
    main()
