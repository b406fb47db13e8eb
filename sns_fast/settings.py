"""Typed settings from TOML files, mappings and options, with errors that a user can act on."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from sns_fast.errors import ConfigError, suggest
from sns_fast.units import PathName


class Section(BaseModel):
    """A table of a config file, in which an unknown key is an error."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @classmethod
    def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """Values that lie under the `given` ones, such as those of a preset that they name."""
        return {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any, info: ValidationInfo) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key in cls.model_fields:
                continue
            for name, field in (info.context or cls).model_fields.items():
                if key in getattr(field.annotation, "model_fields", ()):
                    raise ValueError(f"the key {key!r} belongs under [{name}]")
            raise ValueError(f"unknown key {key!r}: {suggest(str(key), cls.model_fields)}")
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
    """Settle the settings from a TOML file or a mapping of the same shape.

    `options` have that shape too and win over it, except where they are None.
    `under` loses to both.
    """
    if isinstance(config, Section):
        config = config.model_dump()
    if config is None or isinstance(config, Mapping):
        origin, given = "config", config or {}
    else:
        origin, given = str(config), _read_toml(Path(config))
    given = _merge(_merge(under or {}, given), _without_none(options))
    try:
        return root.model_validate(_merge(root.defaults(given), given), context=root)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part) for part in first["loc"] if part != "[key]")
        cause = first["msg"].removeprefix("Value error, ")
        raise ConfigError(": ".join(filter(None, (origin, key, cause)))) from None


def config_differences(
    there: Mapping[str, Any], here: Mapping[str, Any], prefix: str = ""
) -> list[str]:
    """A phrase for each setting that differs between two dumped configs."""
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
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise ConfigError(f"{path}: not valid TOML in UTF-8: {error}") from None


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
