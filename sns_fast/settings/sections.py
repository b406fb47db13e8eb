"""Typed settings from TOML files, mappings and options, with errors that a user can act on."""

import json
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from sns_fast.base.errors import ConfigError, SourceError, suggest
from sns_fast.base.files import File
from sns_fast.base.text.numbers import marks_of, to_float
from sns_fast.base.units import PathName

# The advice for a line that is not valid TOML. The first pattern that matches is used.
_ADVICE = {
    r"^[^\[#=][^=]*$|^;": "a title or a comment begins with #",
    r"^[^\"'\[=]*([^\x00-\x7f]|\w \w)[^=]*=": "put a name with spaces or accents in quotes",
    r'"[^"]*\\': "put a Windows path in single quotes",
    r"=\s*[-+]?\d+,\d+\s*(#|$)": "write decimals with a point",
    r";\s*($|\d)": "leave out semicolons, and separate a list with commas",
    r"=\s*\d+[-/.]\d+[-/.]\d+": "write a date like 2024-03-31, or put it in quotes",
    r"(?i)=\s*(true|false)\s*(#|$)": "write true and false in lower case",
    r"=\s*([^\W\d]|[\u2018-\u201e])": 'put text in plain quotes, as in "text"',
}


class Section(BaseModel):
    """A table of a config file. Extend it to declare settings of your own.

    It is a frozen pydantic model, in which an unknown key is an error. `load_settings` fills it.

    Examples:
        >>> import sns_fast
        >>> class Layers(sns_fast.toolkit.Section):
        ...     width: int = 64
        ...     dropout: float = 0.1
        >>> Layers(width=128)
        Layers(width=128, dropout=0.1)
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Give the defaults that depend on other settings, such as those of a preset.

        There are none, unless a subclass overrides this.

        Args:
            given: The user's settings, as a nested mapping.

        Returns:
            A mapping of the same shape, which `given` overrides.
        """
        return {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any, info: ValidationInfo) -> Any:
        if isinstance(values, Mapping):
            for key in values:
                if key not in cls.model_fields:
                    raise ValueError(_about_unknown(str(key), cls, info.context or cls))
        return values


ConfigLike: TypeAlias = PathName | Mapping[str, Any] | Section | None
Root = TypeVar("Root", bound=Section)


def load_settings(
    root: type[Root],
    config: ConfigLike = None,
    under: Mapping[str, Any] | None = None,
    /,
    **options: Any,
) -> Root:
    """Read settings from a file, a mapping and options, and merge and check them.

    Args:
        root: The `Section` that declares the settings.
        config: The path of a TOML file, a mapping of the same shape, or settings that are already
            loaded.
        under: Values in that shape, which `config` overrides.
        **options: Values in that shape, which override `config`. An option of None counts as not
            given.

    Returns:
        An instance of `root`.

    Raises:
        ConfigError: If the file cannot be read, or a key or a value is wrong.

    Examples:
        >>> import sns_fast
        >>> from sns_fast.toolkit import Normalization, load_settings
        >>> settings = load_settings(Normalization, {"rate": 6000, "frequency": 50}, frequency=60)
        >>> settings.rate, settings.frequency
        (6000.0, 60.0)
        >>> try:
        ...     load_settings(Normalization, {"frequenzy": 60})
        ... except sns_fast.ConfigError as error:
        ...     print(error)
        config: unknown key 'frequenzy': did you mean 'frequency'?
    """
    if isinstance(config, Section):
        config = config.model_dump()
    if config is None or isinstance(config, Mapping):
        origin, given = "config", config or {}
    else:
        origin, given = str(config), _read_toml(Path(config))
    try:
        given = _merge(under or {}, _respelt(root, given))
        given = _merge(given, _respelt(root, _without_none(options)))
        return root.model_validate(_merge(root.defaults(given), given), context=root)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        cause = first["msg"].removeprefix("Value error, ")
        raise ConfigError(": ".join(filter(None, (origin, key, cause)))) from None
    except (ValueError, ArithmeticError) as error:
        raise ConfigError(f"{origin}: {error}") from None


def config_differences(
    there: Mapping[str, Any], here: Mapping[str, Any], prefix: str = ""
) -> list[str]:
    """Say how two configs differ, for use in a message.

    Args:
        there: The stored config, as a nested mapping.
        here: The config that is asked for now.
        prefix: Text to put before each key, such as "mix.".

    Returns:
        A phrase for each setting that differs.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.config_differences({"mix": {"window": 5}}, {"mix": {"window": 1}})
        ['mix.window is 5 there, 1 here']
    """
    found = []
    for key in {**here, **there}:
        old, new = there.get(key), here.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found += config_differences(old, new, f"{prefix}{key}.")
        elif old != new:
            found.append(f"{prefix}{key} is {json.dumps(old)} there, {json.dumps(new)} here")
    return found


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = File(path).read_text().replace("\r\n", "\n").replace("\r", "\n")
        return tomllib.loads(text)
    except SourceError as error:
        raise ConfigError(str(error)) from None
    except (ValueError, RecursionError) as error:
        # The line itself is not shown, since a cluster's options may hold credentials.
        at = re.search(r"\(at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1].strip()[:200]
        raise ConfigError(f"{path}: not valid TOML: {error}{_advice_on(line)}") from None


def _advice_on(line: str) -> str:
    """Guess what is wrong with a line of TOML, as the end of a message. It may be empty."""
    for mistake, advice in _ADVICE.items():
        if re.search(mistake, line):
            return f"; {advice}"
    return ""


def _key(text: Any) -> str:
    """Spell a key or a choice in lower case, with underscores between its words."""
    return "_".join(str(text).lower().replace("-", " ").split())


def _kinds(annotation: Any) -> tuple[Any, ...]:
    """List the types that a field may have, by taking its unions and constraints apart."""
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return tuple(kind for part in get_args(annotation) for kind in _kinds(part))
    return (annotation,)


def _respelt(annotation: Any, value: Any, called: str = "") -> Any:
    """Spell the keys and choices in `value` as they are declared, and read decimal commas."""
    for kind in _kinds(annotation):
        if isinstance(value, Mapping) and (fields := getattr(kind, "model_fields", None)):
            respelt = {}
            for key, item in value.items():
                name = _key(key) if _key(key) in fields else key
                if name in respelt:
                    raise ValueError(f"the key {name!r} is given twice")
                known = fields.get(name)
                respelt[name] = _respelt(known.annotation, item, name) if known else item
            return respelt
        if isinstance(value, str) and get_origin(kind) is Literal:
            return next((choice for choice in get_args(kind) if _key(choice) == _key(value)), value)
        if isinstance(value, str) and kind is float and marks_of(value) == ",":
            return to_float(value, ",")
        if isinstance(value, bool) and kind in (int, float):
            raise ValueError(f"{called} must be a number, not {str(value).lower()}")
    return value


def _about_unknown(key: str, section: type[BaseModel], root: type[BaseModel]) -> str:
    """Write the message for an unknown key. It names the right table, or else the nearest key."""
    places = {name: ["at the top, above every [table]"] for name in root.model_fields}
    for table, field in root.model_fields.items():
        for kind in _kinds(field.annotation):
            for name in getattr(kind, "model_fields", ()):
                places.setdefault(name, []).append(f"under [{table}]")
    if _key(key) in places:
        return f"the key {key!r} belongs {' or '.join(places[_key(key)])}"
    near = get_close_matches(_key(key), places, n=1, cutoff=0.8)
    if near and not get_close_matches(_key(key), section.model_fields, cutoff=0.8):
        return f"unknown key {key!r}: did you mean {near[0]!r}, {' or '.join(places[near[0]])}?"
    return f"unknown key {key!r}: {suggest(_key(key), section.model_fields)}"


def _without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _without_none(value) if isinstance(value, Mapping) else value
        for key, value in options.items()
        if value is not None
    }


def _merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = _merge(base[key], value)
        elif value != {} or key not in base:
            merged[key] = value
    return merged
