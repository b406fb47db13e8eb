"""What import-linter cannot check of the imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import sns_fast
from sns_fast.kernels import jit
from tests.support.manual import ROOT


def test_the_zoo_uses_only_the_librarys_public_names():
    used = set()
    for path in (ROOT / "models").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("sns_fast", "sns_cli")):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "sns_fast":
                used.add(f"sns_fast.{node.attr}")
    assert "sns_fast.open_dataset" in used
    packages = (sns_fast, sns_fast.toolkit)
    assert used <= {
        f"{package.__name__}.{name}" for package in packages for name in package.__all__
    }


def test_the_kernel_caches_key_covers_every_file_that_a_kernel_draws_on():
    package, covered = Path(sns_fast.__file__).parent, set()
    for path in (package / "kernels").glob("*.py"):
        source = path.read_text("utf-8")
        if "kernel\ndef " not in source and "@intrinsic" not in source:
            continue
        imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.ImportFrom)]
        modules = {node.module for node in imports if node.module.startswith("sns_fast")}
        used = {package.parent / f"{module.replace('.', '/')}.py" for module in modules}
        assert used <= jit.sources_of(path).keys(), path
        covered |= used
    assert package / "base/units.py" in covered


def test_every_package_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [needs for name, needs in project["optional-dependencies"].items() if name != "dev"]
    requirements = sum(extras, project["dependencies"])
    declared = {_normalized(re.match(r"[\w-]+", line)[0]) for line in requirements}
    imported = set()
    for folder in ("sns_fast", "models", "cli"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.split(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module.split(".")[0])
    assert "numpy" in imported
    ours = {"sns_fast", "sns_models", "sns_cli"}
    providers = packages_distributions() | {"cupy": ["cupy-cuda12x"], "cupyx": ["cupy-cuda12x"]}
    for module in imported - ours - sys.stdlib_module_names:
        assert declared & set(map(_normalized, providers[module])), module


def _normalized(distribution):
    return distribution.lower().replace("_", "-")
