"""Find the network of a model that a user gives by its name, as `FILE.py:CLASS` or as a class."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from sns_fast import ConfigError
from sns_fast.toolkit import Section, suggest
from sns_models import user_code
from sns_models.networks.base import Network, PowerNetwork
from sns_models.registry import MODELS, installed_models
from sns_models.runs import Source

# A user's network gets these, because the defaults of `Training` suit one that trains for hours.
_USUAL_TRAINING = {"learning_rate": 2e-3, "steps": 4000}


@dataclass(frozen=True)
class FoundModel:
    """A model whose network has been imported."""

    name: str
    """The name that a run records. For a user's own model, it is the name of the class."""
    network: type[Network]
    config: Mapping[str, Any]
    """The config that it has unless the user says otherwise."""
    source: Source | None = None
    """Where its code is, or None for a model of the zoo."""
    earlier_config: Mapping[str, Any] | None = None
    """Its config in the last release, if a value has changed since then."""

    def load(self) -> type[Network]:
        """The class of its network. An entry of `MODELS` has the same method."""
        return self.network


ModelLike: TypeAlias = str | type[Network] | FoundModel


def find_model(model: ModelLike) -> FoundModel:
    """Find the model that a user has named.

    This may run a Python file, so never give it a name that was read from a run folder.

    Args:
        model: A name that `list_models` gives, `FILE.py:CLASS`, or a network's class.
    """
    if isinstance(model, FoundModel):
        return model
    if not isinstance(model, str | Path):
        name = getattr(model, "__name__", type(model).__name__)
        return _users_model(_require_network_class(model, name))
    text = str(model)
    if text.endswith(".py"):
        raise ConfigError(f"{text}: name its class too, as in {text}:CLASS")
    file, _, name = text.rpartition(":")
    if file.endswith(".py"):
        return _users_model(_class_in(Path(file).expanduser(), name))
    if found := find_registered(text):
        return found
    advice = suggest(text, [*MODELS, *installed_models()])
    raise ConfigError(f"unknown model {text!r}: {advice} (your own is named as FILE.py:CLASS)")


def find_registered(name: str) -> FoundModel | None:
    """The model of the zoo or of an installed package that has this name, or else None."""
    if name in MODELS:
        model = MODELS[name]
        network = _require_network_class(model.load(), name)
        return FoundModel(name, network, model.config, earlier_config=model.earlier_config)
    entries = installed_models().get(name)
    if not entries:
        return None
    if len(entries) > 1:
        raise ConfigError(f"{name}: is a model of both {' and '.join(entries)}; uninstall one")
    ((package, entry),) = entries.items()
    called = f"{name}, of the package {package}"
    try:
        loaded = entry.load()
    except Exception as error:
        raise ConfigError(f"{called}: cannot be loaded: {type(error).__name__}: {error}") from error
    network = _require_network_class(loaded, called)
    source = Source(package=package, digest=user_code.digest_of_code(network))
    return FoundModel(name, network, _config_of(network), source)


def _class_in(file: Path, name: str) -> type[Network]:
    module = user_code.run_file(file)
    if name not in vars(module):
        networks = [
            key
            for key, value in vars(module).items()
            if _is_network(value) and value.__module__ == module.__name__
        ]
        advice = suggest(name, networks) if networks else "it defines no network"
        raise ConfigError(f"{file}: has no class {name!r}: {advice}")
    return _require_network_class(vars(module)[name], f"{file}:{name}")


def _users_model(network: type[Network]) -> FoundModel:
    name = network.__name__
    # It would be mistaken for our model in a table, or on a file system that ignores letter case.
    if name.lower() in MODELS:
        raise ConfigError(f"{name}: the zoo has a model called {name.lower()}; rename your class")
    source = Source(file=user_code.file_of(network), digest=user_code.digest_of_code(network))
    return FoundModel(name, network, _config_of(network), source)


def _is_network(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Network) and hasattr(value, "task")


def _require_network_class(value: Any, called: str) -> type[Network]:
    """Return `value` if it is a usable class of network. Errors name it as `called`."""
    if isinstance(value, Network):
        raise ConfigError(f"{called}: give the class itself, and not an instance of it")
    if not _is_network(value):
        raise ConfigError(
            f"{called}: must be a subclass of sns_models.WaveformNetwork or sns_models.PowerNetwork"
        )
    network: type[Network] = value
    if issubclass(network.task, PowerNetwork.task) and not issubclass(network, PowerNetwork):
        raise ConfigError(
            f"{called}: must be a subclass of sns_models.PowerNetwork, which sets its windows"
        )
    if not (inspect.isclass(network.Settings) and issubclass(network.Settings, Section)):
        raise ConfigError(f"{called}: its Settings must be a subclass of sns_models.Settings")
    return network


def _config_of(network: type[Network]) -> dict[str, Any]:
    """The default config of a network from outside the zoo."""
    own = network.defaults.get("training", {})
    training = {**_USUAL_TRAINING, **own}
    if own.keys() & {"minutes", "epochs"} and "steps" not in own:
        del training["steps"]
    return {**network.defaults, "training": training}
