"""The examples in the docstrings of the public names run, and show what they really print."""

import doctest
import inspect
import re
import shutil

import pytest

import sns_fast
import sns_models

PACKAGES = [sns_fast, sns_fast.features, sns_fast.toolkit, sns_models]
PUBLIC = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in PACKAGES
    for name in package.__all__
}


def is_ours(value):
    return getattr(value, "__module__", "").startswith(("sns_fast", "sns_models"))


def doctests_of(name):
    """Those of a function, or of a class and its methods, or of a module's own docstring."""
    value = PUBLIC[name]
    if not (inspect.ismodule(value) or is_ours(value)):
        return []
    finder = doctest.DocTestFinder(recurse=inspect.isclass(value))
    return [test for test in finder.find(value, name, globs={}) if test.examples]


def is_read_by(code, name):
    """Whether the code names the file, other than as the store that it generates."""
    named = re.search(rf'"{re.escape(name)}["/]', code)
    return bool(named) and f'generate("{name}"' not in code


@pytest.mark.parametrize("name", [name for name in PUBLIC if doctests_of(name)])
def test_the_examples_run(name, stand_ins, tmp_path, monkeypatch):
    for test in doctests_of(name):
        folder = tmp_path / test.name
        folder.mkdir()
        code = "".join(example.source for example in test.examples)
        for file in stand_ins:
            if is_read_by(code, file):
                # A copy, so that no example can change what the next one sees.
                copy = shutil.copytree if stand_ins[file].is_dir() else shutil.copy
                copy(stand_ins[file], folder / file)
        monkeypatch.chdir(folder)

        report = []
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        outcome = runner.run(test, out=report.append)
        assert not outcome.failed, "".join(report)
