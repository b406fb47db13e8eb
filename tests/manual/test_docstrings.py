"""The public docstrings explain each argument, and their examples print what they show."""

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
    module = getattr(value, "__module__", None) or ""
    return module.startswith(("sns_fast", "sns_models"))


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


def functions_of(name):
    """The public function of this name, or the public methods that its class has from us."""
    value = PUBLIC[name]
    if inspect.isfunction(value):
        return {name: value}
    if not (inspect.isclass(value) and is_ours(value)):
        return {}
    return {
        f"{name}.{method}": getattr(value, method)
        for method in dir(value)
        if not method.startswith("_") or method == "__call__"
        if inspect.isroutine(getattr(value, method, None)) and is_ours(getattr(value, method))
    }


def unexplained_arguments(function):
    section = re.search(r"^Args:\n((?: .*\n?|\n)+)", inspect.getdoc(function) or "", re.MULTILINE)
    explained = re.findall(r"^    \**(\w+):", section[1], re.MULTILINE) if section else []
    arguments = inspect.signature(function).parameters
    return [argument for argument in arguments if argument not in ("self", *explained)]


def test_every_public_function_has_an_example():
    functions = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]
    assert "sns_fast.generate" in functions
    assert [name for name in functions if not doctests_of(name)] == []


def test_every_public_function_and_method_explains_its_arguments():
    functions = {key: value for name in PUBLIC for key, value in functions_of(name).items()}
    assert {"sns_models.train", "sns_fast.Split.loads"} <= set(functions)
    missing = {name: unexplained_arguments(function) for name, function in functions.items()}
    assert {name: arguments for name, arguments in missing.items() if arguments} == {}
