"""Run a user's file of networks, explain its failures in one line, and notice edits to it."""

import hashlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from sns_fast import ConfigError, SnsError

_files_being_run: set[Path] = set()
_neighbours: set[str] = set()
"""The modules and packages that the latest file imported from its own folder."""


def run_file(file: Path) -> ModuleType:
    """Run a file and return it as a module. It is run each time, so that every edit counts."""
    path = file.resolve()
    if path in _files_being_run:
        raise ConfigError(
            f"{file}: names itself as a model while it is being loaded; put what it does under "
            '`if __name__ == "__main__":`'
        )
    try:
        source = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{file}: cannot read: {error.strerror}") from None
    # A file may be called anything, such as torch.py, so its own name is not used.
    name = f"_sns_model_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    _files_being_run.add(path)
    try:
        with _importing_from(path.parent):
            # Python's cached bytecode would miss an edit that is made within the same second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{file}: cannot be loaded: {describe(error, name)}") from error
    finally:
        _files_being_run.remove(path)
    return module


def describe(error: BaseException, module: str) -> str:
    """An error's kind and message, and the last line of `module` that led to it."""
    text = f"{type(error).__name__}: {error}"
    if place := _last_line_in(module, error):
        text += f" ({place})"
    if isinstance(error, SystemExit):
        text += '; put what the file does as a script under `if __name__ == "__main__":`'
    elif isinstance(error, ImportError) and "relative import" in str(error):
        text += "; import a file beside it by its plain name, as in `import blocks`"
    elif isinstance(error, ModuleNotFoundError):
        text += "; install it, or put it beside the file and import it at the file's top"
    return text


@contextmanager
def explained(network: type, doing: str) -> Iterator[None]:
    """Turn a failure of a user's `network` into a one-line error, which keeps it as its cause."""
    try:
        yield
    except SnsError:
        raise
    except Exception as error:
        cause = describe(error, network.__module__)
        raise ConfigError(f"{network.__name__}: {doing} failed: {cause}") from error


def comes_from(network: type, error: BaseException) -> bool:
    """Whether `error` passed through the file that defines `network`."""
    return _last_line_in(network.__module__, error) is not None


def file_of(network: type) -> str | None:
    """The file in which `FILE.py:CLASS` would find the class, or None, as for one in a notebook."""
    module = sys.modules.get(network.__module__)
    file = str(getattr(module, "__file__", ""))
    if getattr(module, network.__name__, None) is not network or not file.endswith(".py"):
        return None
    return str(Path(file).resolve())


def digest_of_code(network: type) -> str | None:
    """A digest of a class's methods, and of what they use from the same file.

    Comments, spaces and the rest of the file do not change it, so a script may grow around it.
    It is None if there is no source, as for a notebook's class that was sent to a worker.
    """
    sources: set[str] = set()
    constants: set[str] = set()
    seen: set[int] = set()
    pending: list[Any] = [network]
    while pending:
        item = pending.pop()
        if id(item) in seen or getattr(item, "__module__", None) != network.__module__:
            continue
        seen.add(id(item))
        if inspect.isclass(item):
            pending += [*item.__bases__, *vars(item).values()]
        elif inspect.isfunction(function := inspect.unwrap(item)):
            with suppress(OSError):  # Code that was typed at a prompt has no source.
                sources.add(re.sub(r"#.*|\s", "", inspect.getsource(function)))
            for name in _names_in(function.__code__) & function.__globals__.keys():
                value = function.__globals__[name]
                if name.isupper() and isinstance(value, int | float | str):
                    constants.add(f"{name}={value!r}")
                pending.append(value)
    if not sources:
        return None
    return hashlib.sha256("\n".join(sorted(sources | constants)).encode()).hexdigest()


def _names_in(code: CodeType) -> set[str]:
    """The global names and attributes that some code uses, with those of its inner functions."""
    inner = [_names_in(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*inner)


def _last_line_in(module: str, error: BaseException) -> str | None:
    """The last file and line of `module` in the traceback of `error`, or None if there is none."""
    place = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == module:
            place = f"{Path(frame.f_code.co_filename).name}, line {line}"
    return place


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let a file import the files beside it, as a script can.

    The modules that an earlier file imported in this way are forgotten first, because another
    folder may have modules of the same names.
    """
    for name in list(sys.modules):
        if name.partition(".")[0] in _neighbours:
            del sys.modules[name]
    _neighbours.clear()
    before = set(sys.modules)
    # The folder comes last, so that no file in it can hide a library that torch has yet to import.
    sys.path.append(str(folder))
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            if _lies_in(folder, name):
                _neighbours.add(name)
        # The folder may also stand earlier in the path, and that entry is not ours to remove.
        ours = max(index for index, entry in enumerate(sys.path) if entry == str(folder))
        del sys.path[ours]


def _lies_in(folder: Path, name: str) -> bool:
    """Whether the imported module `name` is a file or a package directly within `folder`."""
    if not ((folder / f"{name}.py").exists() or (folder / name).is_dir()):
        return False
    module = sys.modules[name]
    places = {getattr(module, "__file__", None), *getattr(module, "__path__", ())}
    return bool(places & {str(folder / f"{name}.py"), str(folder / name)})
