"""The manual's examples run, and imports run one way."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

import sns_fast
from sns_fast.config import load_config
from sns_models.config import load_run_config

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL
    )


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [
        b
        for page in ("recordings", "generating", "store", "models", "power")
        for b in blocks(f"{page}.md", "python")
    ]
    assert len(examples) == 5
    for example in examples:
        exec(example, {})


def test_the_documented_defaults_are_the_defaults():
    (generating,), (training,) = (blocks(page, "toml") for page in ("generating.md", "models.md"))
    assert load_config(tomllib.loads(generating)).model_dump() == load_config().model_dump()
    assert (
        load_run_config("cold", tomllib.loads(training)).model_dump()
        == load_run_config("cold").model_dump()
    )
    assert load_config(tomllib.loads(blocks("clusters.md", "toml")[0])).cluster.jobs == 16


@pytest.mark.parametrize(("name", "labels"), [("5-labels", 5), ("11-nearest-labels", 11)])
def test_the_small_experiments_can_be_planned(real_library, name, labels):
    assert len(sns_fast.plan(real_library, config=ROOT / f"configs/{name}.toml").labels) == labels


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("sns_fast", {"sns_models", "sns_cli", "torch", "lightning", "click"}),
        ("models", {"sns_cli", "click"}),
    ],
)
def test_imports_run_one_way(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    assert "numpy" in imported
    assert not imported & forbidden


def test_the_zoo_uses_only_the_librarys_public_names():
    used = set()
    for path in (ROOT / "models").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("sns_fast", "sns_cli")):
                used |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "sns_fast":
                used.add(f"sns_fast.{node.attr}")
    assert "sns_fast.open_dataset" in used
    assert used <= {f"sns_fast.{name}" for name in sns_fast.__all__}
