"""Build a run's config from the defaults of its model and the settings of the user."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field, create_model

from sns_fast import ConfigError
from sns_fast.toolkit import ConfigLike, Section, config_differences, load_settings
from sns_models.finding import FoundModel, ModelLike, find_model
from sns_models.power.config import PowerConfig
from sns_models.settings import RunConfig

# These keys only say how the steps are executed, so a run may change them whenever it resumes.
_EXECUTION_KEYS = {"replay", "compile"}


def load_run_config(model: ModelLike, config: ConfigLike = None, **options: Any) -> RunConfig:
    """The config of a new run: the model's defaults, then `config`, then the `options`.

    It is an error if `config` changes a key that has no effect. But if the key loses its effect
    only through the `options`, as `epochs` does through `--steps`, it is put back to its default.
    """
    found = find_model(model)
    merged = _merge_layers(found, config, **options)
    # The other network settings are copied, because a user's network may have no defaults for them.
    ignored_by_network = {key for table, key in merged.ignored() if table == "network"}
    network = merged.network.model_dump(exclude=ignored_by_network)
    defaults = _merge_layers(found, None, preset=merged.preset, network=network)
    for (table, key), reason in merged.ignored().items():
        default = _value(defaults, table, key)
        if _value(merged, table, key) == default:
            continue
        if not _is_overridden(found, config, merged.preset, table, key):
            origin = "config" if isinstance(config, Mapping | Section | None) else config
            raise ConfigError(
                f"{origin}: {found.name} would ignore {table}.{key}, since {reason}; leave it out"
            )
        section = getattr(merged, table).model_copy(update={key: default})
        merged = merged.model_copy(update={table: section})
    return merged


def without_ignored(model: FoundModel, config: Mapping[str, Any]) -> dict[str, Any]:
    """Remove the keys that would have no effect from a config, so that `train` accepts it."""
    kept = dict(config)
    for table, key in _merge_layers(model, config).ignored():
        kept[table] = {name: value for name, value in kept[table].items() if name != key}
    return kept


def load_stored_config(model: ModelLike, stored: Mapping[str, Any], **options: Any) -> RunConfig:
    """The config that a run or a study has stored, overridden by `options`.

    A stored config lacks only the keys that later releases added. Such a key takes the default of
    its field, which is the old behaviour. It never takes the model's present default.
    """
    found = find_model(model)
    return load_settings(_with_network(found.network.task.Config, found), stored, **options)


def load_config_to_resume(
    model: FoundModel, stored: Mapping[str, Any] | None, config: ConfigLike, **options: Any
) -> RunConfig:
    """The `stored` config if the same command made it in any release, or else a new config."""
    if stored is not None and _is_same_request(model, stored, config, options):
        execution = _merge_layers(model, config, **options).training.model_dump(
            include=_EXECUTION_KEYS
        )
        return load_stored_config(model, stored, training=execution)
    return load_run_config(model, config, **options)


def differences_from_stored(
    model: FoundModel, stored: Mapping[str, Any], wanted: RunConfig
) -> list[str]:
    """One phrase for each setting in which a stored run or study differs from the wanted one."""
    try:
        return _differences(load_stored_config(model, stored), wanted)
    except ConfigError as error:
        return [f"{model.name} no longer takes its {error}"]


def _differences(stored: RunConfig, wanted: RunConfig) -> list[str]:
    """Compare two configs, except in the keys that have no effect on the result of either."""
    left_out = {"training": set(_EXECUTION_KEYS)}
    for table, key in stored.ignored().keys() & wanted.ignored().keys():
        left_out.setdefault(table, set()).add(key)
    return config_differences(
        stored.model_dump(mode="json", exclude=left_out),
        wanted.model_dump(mode="json", exclude=left_out),
    )


def _is_same_request(
    model: FoundModel, stored: Mapping[str, Any], config: ConfigLike, options: Mapping[str, Any]
) -> bool:
    """Whether `config` and `options` ask for what is stored, in the release that stored it."""
    if model.earlier_config and _lacks_a_key_of(model.config, stored):
        model = replace(model, config=model.earlier_config)
    wanted = _merge_layers(model, config, **options)
    candidates = [stored]
    is_of_first_release = "replay" not in stored.get("training", {})
    if is_of_first_release and stored.get("data", {}).get("variety") == 0:
        # The first release stored 0 where no variety was given. Its stores have no variety either.
        candidates.append({**stored, "data": stored["data"] | {"variety": None}})
    try:
        return any(not _differences(_merge_layers(model, each), wanted) for each in candidates)
    except ConfigError:  # The user's network no longer has the stored settings.
        return False


def _lacks_a_key_of(config: Mapping[str, Any], stored: Mapping[str, Any]) -> bool:
    return any(key not in stored.get(table, {}) for table, keys in config.items() for key in keys)


def _is_overridden(
    model: FoundModel, config: ConfigLike, preset: str | None, table: str, key: str
) -> bool:
    """Whether a key of `config` would have had an effect without the options."""
    return (table, key) not in _merge_layers(model, config, preset=preset).ignored()


def _value(config: RunConfig, table: str, key: str) -> Any:
    return getattr(getattr(config, table), key)


def _merge_layers(model: FoundModel, config: ConfigLike, **options: Any) -> RunConfig:
    """Lay `config` and then `options` over the model's defaults, and check each value."""

    class Defaults(model.network.task.Config):  # type: ignore[misc, name-defined]
        @classmethod
        def defaults(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
            return _defaults_of(model, given)

    merged = load_settings(_with_network(Defaults, model), config, **options)
    if isinstance(merged, PowerConfig) and merged.targets.masked:
        _check_masking(model, merged)
    return merged


def _check_masking(model: FoundModel, config: PowerConfig) -> None:
    """Hidden samples are NaN, so only a model that masks by default is known to take them."""
    if not model.config.get("targets", {}).get("masked"):
        raise ConfigError(
            f"{model.name} cannot read a window with hidden samples, so leave out targets.masked. "
            "It is for bert4nilm, and for a network of your own that has it in its defaults"
        )
    if config.data.centred:
        raise ConfigError(
            "targets.masked needs data.centred = false, because the mean of a window would "
            "include its hidden samples"
        )


def _defaults_of(model: FoundModel, given: Mapping[str, Any]) -> dict[str, Any]:
    """The task's defaults, then the model's, then those of the preset that `given` names."""
    tables: dict[str, Any] = {"training": {}, **model.config}
    for table, values in model.network.task.defaults.items():
        tables[table] = {**values, **tables.get(table, {})}
    for table, values in _preset_of(model, given.get("preset")).items():
        tables[table] = {**tables.get(table, {}), **values}
    # A budget that the user gives replaces the model's own number of steps.
    training = given.get("training")
    if isinstance(training, Mapping) and training.keys() & {"minutes", "epochs"}:
        tables["training"] = {**tables["training"], "steps": None}
    return tables


def _preset_of(model: FoundModel, name: object) -> dict[str, Any]:
    if name is None:
        return {}
    presets = model.network.task.presets
    name = str(name).strip().lower()
    if name not in presets:
        known = ", ".join(presets) or "none"
        raise ConfigError(f"{model.name} has no preset {name!r}; its presets: {known}")
    return presets[name]


def _with_network(base: type[RunConfig], model: FoundModel) -> type[RunConfig]:
    """A subclass of `base` whose `[network]` table has the keys of this model's network."""
    # An absent table is checked as an empty one, so that the error names each missing setting.
    network = (model.network.Settings, Field(default_factory=dict, validate_default=True))
    return create_model("Config", __base__=base, network=network)
