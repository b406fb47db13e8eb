"""The tests and the benchmarks can each change without breaking the other."""

import ast

import pytest

from tests.support.manual import ROOT


def packages_imported_in(folder):
    modules = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                modules.add(node.module)
    return {module.split(".")[0] for module in modules}


@pytest.mark.parametrize(("folder", "other"), [("tests", "benchmarks"), ("benchmarks", "tests")])
def test_neither_folder_imports_the_other(folder, other):
    imported = packages_imported_in(folder)
    assert "sns_fast" in imported
    assert other not in imported
