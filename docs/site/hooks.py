"""The pages that only the site has: the README as its front page, and the two references."""

import ast
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[2]
# Each stub file lists the public names of its package.
STUBS = {
    "sns_fast": "sns_fast/__init__.pyi",
    "sns_models": "models/sns_models/__init__.pyi",
    "sns_fast.toolkit": "sns_fast/toolkit.pyi",
}
PROGRAMS = {"sns-fast": "sns_cli.main", "models": "sns_cli.models"}
INTRODUCTION = """\
[The overview](../api.md) groups these names by their purpose.

Some examples read files. These commands make them from simulated data:

```sh
sns-fast generate demo.zarr
sns-fast normalize simulated --out library.zarr
sns-fast homes homes.zarr --recipes-only
sns-fast power import simulated --out houses.zarr
models train harmonic demo.zarr --out run --minutes 2
models train tcn houses.zarr --out tcn --minutes 2
```

`my-lab`, `kitchen.flac` and `my-meter.csv` stand for your own [recordings](../recordings.md) and
your own [meter's export](../power.md).
"""


def on_files(files, config):
    """MkDocs calls this once it has listed the files under `docs/`."""
    pages = {"index.md": front_page()}
    for package, stub in STUBS.items():
        pages[f"reference/{package}.md"] = package_page(package, ROOT / stub)
    for program, module in PROGRAMS.items():
        pages[f"commands/{program}.md"] = program_page(program, module)
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def front_page():
    """The README, with its links and pictures as they are seen from within `docs/`."""
    return re.sub(r'(\]\(|src=")docs/', r"\1", (ROOT / "README.md").read_text("utf-8"))


def package_page(package, stub):
    """A page on which mkdocstrings describes each public name: the functions, then the classes."""
    statements = ast.parse(stub.read_text("utf-8")).body
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    names = [alias.asname for statement in imports for alias in statement.names]
    names.sort(key=lambda name: (name[0].isupper(), name))
    entries = [f"::: {package}.{name}" for name in names if f"{package}.{name}" not in STUBS]
    return "\n\n".join([f"# {package}", INTRODUCTION, *entries])


def program_page(program, module):
    """A page on which mkdocs-click describes each command of a program."""
    options = {"module": module, "command": "main", "prog_name": program, "list_subcommands": True}
    return "\n    ".join(["::: mkdocs-click", *(f":{k}: {v}" for k, v in options.items())])
