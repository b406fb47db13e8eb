"""Install as a user does, outside the checkout, and run the README's quick start.

`nox -s installs` runs this. Each Python that it names gets the wheel and the git URL, each in a new
environment. Each then opens what the others stored.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.manual import ROOT, brief, commands

QUICK_START = [
    *commands("README.md"),
    ["sns-fast", "power", "import", "simulated", "--out", "homes.zarr"],
    ["models", "train", "tcn", "homes.zarr", "--out", "tcn"],
]
TORCH = "torch==2.13.0"
READ_WITH_ZARR = """
import numpy, sns_fast, sys, zarr
stored = zarr.open_group(sys.argv[1], mode="r")["train/current"][:64]
dataset = sns_fast.open_dataset(sys.argv[1])
assert numpy.array_equal(stored, dataset.renderer.current(dataset["train"].recipes(slice(64))))
"""


class Install:
    """A new environment, and the folder in which its user works."""

    def __init__(self, python, origin, folder):
        self.origin, self.folder = origin, folder
        subprocess.run([python, "-m", "venv", folder / "env"], check=True)

    def run(self, program, *arguments, status=0):
        print(
            f"{self.folder.name}: {program}", *(str(a)[:60].strip() for a in arguments), flush=True
        )
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        result = subprocess.run(
            [self.folder / "env/bin" / program, *arguments],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        if program != "pip":
            assert "Traceback" not in result.stderr, result.stderr
            assert "Warning" not in result.stderr, result.stderr
        return result.stdout + result.stderr

    def add(self, extras="", *others):
        self.run("pip", "install", "--no-compile", f"sns-fast{extras} @ {self.origin}", *others)

    def start_quickly(self):
        self.add()
        self.run("pip", "show", "torch", status=1)
        self.run("python", "-c", "import sns_fast; open(sns_fast.__path__[0] + '/py.typed')")
        assert "harmonic" in self.run("models", "list")
        for command in QUICK_START:
            if command[0] == "sns-fast":
                self.run(*command)
            else:
                assert "[models]" in self.run(*command, status=1)
        self.add("[models,cluster,cloud]", TORCH)
        for command in QUICK_START:
            if command[0] == "models":
                self.run(*brief(command, self.folder))

    def open_what_is_in(self, folder):
        for store in ("demo.zarr", "homes.zarr"):
            self.run("sns-fast", "verify", folder / store)
        self.run("python", "-c", READ_WITH_ZARR, folder / "demo.zarr")
        for run in ("run", "tcn"):
            self.run("python", "-c", f"import sns_models as m; m.load_run({str(folder / run)!r})")


def main(pythons):
    with tempfile.TemporaryDirectory(prefix="sns-fast-") as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-m", "build", "-o", folder, ROOT], check=True)
        # The pip of Python 3.11 takes no git URL without a host.
        clone = "git+" + ROOT.as_uri().replace("://", "://localhost")
        origins = {"wheel": next(folder.glob("*.whl")).as_uri(), "git": clone}
        by_origin = {kind: [] for kind in origins}
        for (number, python), (kind, origin) in itertools.product(
            enumerate(pythons), origins.items()
        ):
            install = Install(python, origin, folder / f"{number}-{Path(python).name}-{kind}")
            install.start_quickly()
            by_origin[kind].append(install)
        for reader, writer in itertools.permutations(by_origin["wheel"], 2):
            reader.open_what_is_in(writer.folder)


if __name__ == "__main__":
    main(sys.argv[1:])
