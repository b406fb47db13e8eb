"""Which runs a sweep trains in each fold."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sns_fast import ConfigError
from sns_fast.toolkit import PathName
from sns_models.finding import FoundModel, ModelLike, find_model
from sns_models.power.config import PowerConfig
from sns_models.settings import RunConfig
from sns_models.sweeping import paper

_TOO_FEW = "a sweep needs at least one model, method, weight and seed"
_KEYS_THAT_CHOOSE_THE_DATA = {"appliances", "houses", "held_out", "scored", "fractions"}

ConfigLoader = Callable[..., RunConfig]
"""Gives a model's config from the user's settings, with a `seed` and any `targets` put in."""


@dataclass(frozen=True)
class ComparedModel:
    """One of the models that are compared."""

    found: FoundModel
    portable: ModelLike
    """The model in a form that another process, in another working folder, can find."""
    config: RunConfig
    """Its config before the sweep sets the seed, fold, method and weight."""


@dataclass(frozen=True)
class Variant:
    """A model with one seed, method and weight. It is trained once in each fold."""

    model: ComparedModel
    name: str
    config: dict[str, Any]
    methods: tuple[str | None, ...]
    """The thresholding methods under which it is scored."""
    weight: float | None


def models_to_compare(
    models: ModelLike | Sequence[ModelLike], load_config: ConfigLoader
) -> list[ComparedModel]:
    """Find each model once. They must all take one kind of data, and have different names."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if not isinstance(models, Sequence):
        models = [models]
    by_name: dict[str, ComparedModel] = {}
    for given in dict.fromkeys(models):
        found = find_model(given)
        portable = given
        if isinstance(given, str | Path) and ".py:" in str(given):
            portable = str(Path(given).expanduser().absolute())
        # Names become folders, and some file systems ignore letter case.
        if found.name.casefold() in by_name:
            raise ConfigError(f"two of the models are named {found.name}: rename one")
        by_name[found.name.casefold()] = ComparedModel(found, portable, load_config(found, seed=0))
    compared = list(by_name.values())
    if not compared:
        raise ConfigError(_TOO_FEW)
    power = [each.found.name for each in compared if isinstance(each.config, PowerConfig)]
    waveform = [each.found.name for each in compared if not isinstance(each.config, PowerConfig)]
    if power and waveform:
        raise ConfigError(
            f"{power[-1]} takes household power and {waveform[-1]} takes waveforms, so no one "
            "store serves both"
        )
    _require_the_same_data(compared)
    return compared


def _require_the_same_data(compared: list[ComparedModel]) -> None:
    """Refuse power models whose own defaults would have them scored on different data."""
    protocols = {
        model.found.name: model.config.data.model_dump(include=_KEYS_THAT_CHOOSE_THE_DATA)
        for model in compared
        if isinstance(model.config, PowerConfig)
    }
    for (one, first), (other, second) in itertools.pairwise(protocols.items()):
        if keys := [f"data.{key}" for key in first if first[key] != second[key]]:
            raise ConfigError(
                f"{one} and {other} would be scored on different data, since they differ in "
                f"{', '.join(keys)}; give one value for all in the config"
            )


@dataclass(frozen=True)
class Grid:
    """The values that a sweep tries. None stands for the value in each model's own config."""

    seeds: Sequence[int | None]
    methods: Sequence[str | None]
    weights: Sequence[float | None]

    @classmethod
    def of(
        cls,
        store: PathName,
        compared: list[ComparedModel],
        seeds: Sequence[int] | None,
        folds: int | None,
        methods: Sequence[str] | None,
        weights: Sequence[float] | None,
    ) -> Self:
        """Build the grid from the arguments of `sweep`."""
        if any(values is not None and len(values) == 0 for values in (seeds, weights)):
            raise ConfigError(_TOO_FEW)
        config = compared[0].config
        if not isinstance(config, PowerConfig):
            if methods or weights:
                raise ConfigError("methods and weights apply only to models of household power")
        elif folds is None and all(model.found.name in paper.MODELS for model in compared):
            methods = paper.checked_methods(store, config, methods)
            weights = weights or paper.WEIGHTS
        elif methods:
            methods = paper.checked_methods(store, config, methods)
        return cls(
            [None] if seeds is None else list(dict.fromkeys(seeds)),
            list(dict.fromkeys(methods)) if methods else [None],
            list(dict.fromkeys(map(float, weights))) if weights else [None],
        )

    @property
    def is_the_papers(self) -> bool:
        """Whether it sets both methods and weights, as the thresholding paper's tables need."""
        return None not in (*self.methods, *self.weights)

    def variants(self, model: ComparedModel, load_config: ConfigLoader) -> Iterator[Variant]:
        """Yield the variants of one model, each with its checked config."""
        found = model.found
        for method, weight, seed in itertools.product(self.methods, self.weights, self.seeds):
            if not isinstance(model.config, PowerConfig):
                config = load_config(found, seed=seed).model_dump()
                yield Variant(model, f"{found.name}-s{config['seed']}", config, (None,), None)
                continue
            changes = {"method": method, "weight": weight}
            config = load_config(found, seed=seed, targets=changes).model_dump()
            targets = config["targets"]
            scored_under = [method]
            if method is not None and targets["weight"] == 0:
                # At weight 0 the labels play no part, so one run serves every method.
                if method != self.methods[0]:
                    continue
                targets["method"] = None
                scored_under = list(self.methods)
            name = f"{found.name}-{targets['method'] or 'any'}-w{targets['weight']:g}"
            name += f"-s{config['seed']}"
            yield Variant(model, name, config, tuple(scored_under), weight)
