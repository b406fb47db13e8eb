"""Search for good settings by ASHA (Li et al., 2020), which stops most random trials early."""

import math
import time
import tomllib
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import optuna
import tomli_w
import torch
from optuna.trial import FrozenTrial, TrialState

from sns_fast import ConfigError
from sns_fast.toolkit import ConfigLike, Output, PathName, Progress, silent
from sns_models import user_code
from sns_models.config import (
    differences_from_stored,
    load_config_to_resume,
    load_stored_config,
    without_ignored,
)
from sns_models.finding import FoundModel, ModelLike, find_model
from sns_models.hardware import choose_device
from sns_models.runs import RunError
from sns_models.settings import RunConfig
from sns_models.tasks import Task
from sns_models.training.building import checked_network
from sns_models.training.launch import launched
from sns_models.training.learner import Learner
from sns_models.training.obstacles import summary_of
from sns_models.training.schedule import State
from sns_models.training.study import Study, begun_request, failure_of, number_of
from sns_models.training.trials import Trial, Tuning

_BEST_CONFIG = "best.toml"
# Every trial is validated on the same examples, so that their scores can be compared.
_VALIDATION_EXAMPLES = 2048


def tune(
    model: ModelLike,
    store: PathName,
    out: PathName,
    *,
    preset: str | None = None,
    config: ConfigLike = None,
    trials: int = 100,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Tuning:
    """Search for good settings of a model, and write the best as a config for `train`.

    Each trial trains with randomly drawn settings, and poor trials are stopped early. All scores
    come from validation data. Call it again to resume the study, which runs an interrupted trial
    anew. Processes that call it at the same time share the work.

    Args:
        model: A name that `list_models` gives. For your own network, its class or `FILE.py:CLASS`.
        store: A data set, or a store of household power. It may be local or remote.
        out: The study's folder.
        preset: The name of a set of settings. Only power models have presets.
        config: A TOML file, or a mapping of the same shape. The trials are drawn around it.
        trials: The number of trials that the study should have, with those of earlier calls.
        minutes: The training time of a trial that is not stopped early.
        steps: The number of steps of a trial that is not stopped early.
        seed: Decides the settings of the trials, and the random draws within each.
        overwrite: Replace a `best.toml` that someone has edited.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        All `trials` that have ended, the `best` one, and the path of its config as `best_config`.

    Examples:
        >>> import sns_models
        >>> config = {"training": {"batch_size": 8, "validation_examples": 16}}
        >>> study = sns_models.tune(
        ...     "cold-small", "demo.zarr", "study", config=config, trials=2, steps=2
        ... )
        >>> len(study.trials), sorted(study.best.settings["training"])
        (2, ['batch_size', 'learning_rate', 'weight_decay'])
        >>> from pathlib import Path
        >>> Path(study.best_config).name  # Give this file to `train` as its `config`.
        'best.toml'
    """
    found, hardware = find_model(model), choose_device(device)
    begun = begun_request(Path(out))
    stored = _config_in(begun) if begun and begun["model"] == found.name else None
    budget = {"minutes": minutes, "steps": steps}
    base = load_config_to_resume(found, stored, config, preset=preset, seed=seed, training=budget)
    digest = _check_inputs(found, store, base)
    study = Study(Path(out))

    @lru_cache(3)
    def task_for(batch_size: int) -> Task:
        sized = load_stored_config(found, base.model_dump(), training={"batch_size": batch_size})
        return found.network.task(store, sized)

    def best_file() -> Output:
        return Output(
            study.path / _BEST_CONFIG,
            "models tune",
            inputs=[store, config],
            overwrite=overwrite,
            looks_ours=partial(_is_config_of_a_trial, study, base),
            error=RunError,
        )

    with study.explained(), closing(study.trials(trials, base.seed)) as pending:
        _begin_or_join(study, found, digest, base)
        with study.lock:
            best_file()  # A file that may not be replaced is refused before the work.
        for trial in pending:
            progress("tuning", min(len(study.ended()), trials), trials)
            score = _run_trial(trial, found, base, task_for, hardware)
            study.tell(trial, score)
            if score is not None:
                _write_best(study, found, base, best_file)
        progress("tuning", trials, trials)
        return _write_best(study, found, base, best_file)


def _check_inputs(model: FoundModel, store: PathName, config: RunConfig) -> str:
    """Check the store and the network before a folder is made, and return the store's digest."""
    task = model.network.task(store, config)
    if model.source:
        checked_network(model, task, config)
    return task.digest


def _config_in(request: dict[str, Any]) -> dict[str, Any]:
    """The part of a study's stored request that is its config."""
    not_settings = ("model", "code", "data_digest")
    return {key: value for key, value in request.items() if key not in not_settings}


def _begin_or_join(study: Study, model: FoundModel, digest: str, base: RunConfig) -> None:
    """Begin the study, or make sure that it is the one asked for."""
    code = model.source.digest if model.source else None
    stored = study.request(
        {"model": model.name, "code": code, "data_digest": digest, **base.model_dump(mode="json")}
    )
    if stored["model"] != model.name:
        found = [f"its model is {stored['model']}"]
    else:
        found = differences_from_stored(model, _config_in(stored), base)
        if code and stored.get("code") not in (None, code):
            found.append(f"the code of {model.name} has changed")
    if stored.get("data_digest", digest) != digest:  # The first release kept no digest.
        found.append("it was begun on other data")
    if found:
        raise RunError(
            f"{study.path}: holds another study ({'; '.join(found)}); choose another path"
        )


def _run_trial(
    trial: optuna.Trial,
    model: FoundModel,
    base: RunConfig,
    task_for: Callable[[int], Task],
    device: torch.device,
) -> float | None:
    """Draw a trial's settings and train. Return its score, or None if it is pruned or fails."""
    tried = {
        "network": _suggest_network(trial, model, base),
        "training": _suggest_training(trial, base),
    }
    trial.set_user_attr("settings", tried)

    def should_prune(state: State) -> bool:
        trial.report(state.history[-1].validation_score, len(state.history))
        return trial.should_prune()

    try:
        settings = load_stored_config(model, base.model_dump(), **tried)
        task = task_for(settings.training.batch_size)
        network = checked_network(model, task, settings)
        with launched(device, 1) as fabric:
            began = time.perf_counter()
            learner = Learner(network, task, settings, fabric, began, should_prune=should_prune)
            learner.state.validated = min(base.training.validation_examples, _VALIDATION_EXAMPLES)
            learner.fit()
    except (ConfigError, torch.cuda.OutOfMemoryError) as error:
        # These settings diverge or are too large, and would be so again if the trial were repeated.
        cause = str(error) if isinstance(error, ConfigError) else summary_of(error)
        trial.set_user_attr("failure", cause)
        return None
    if learner.state.stopped_by == "pruning":
        return None
    return learner.schedule.kept(learner.state).validation_score


def _suggest_network(trial: optuna.Trial, model: FoundModel, base: RunConfig) -> dict[str, Any]:
    with user_code.explained(model.network, "suggest"):
        drawn = model.network.suggest(trial, base.network)
    if not isinstance(drawn, dict):
        raise ConfigError(f"{model.name}: suggest must return a dict of settings, not {drawn!r}")
    # TOML has no None, so best.toml can only leave such a key out.
    for key, value in drawn.items():
        if value is None and getattr(base.network, key, None) is not None:
            raise ConfigError(f"{model.name}: suggest may give {key} None only if it is so now")
    return {key: value for key, value in drawn.items() if value is not None}


def _suggest_training(trial: optuna.Trial, base: RunConfig) -> dict[str, Any]:
    rate, size = base.training.learning_rate, base.training.batch_size
    # The draws are on a logarithmic scale, so they cannot lie around 0.
    decay = base.training.weight_decay or 0.01
    sizes = [math.ceil(size / 2), size, 2 * size]
    return {
        "learning_rate": trial.suggest_float("learning_rate", rate / 4, rate * 4, log=True),
        "weight_decay": trial.suggest_float("weight_decay", decay / 25, decay * 4, log=True),
        "batch_size": trial.suggest_categorical("batch_size", sizes),
    }


def _write_best(
    study: Study, model: FoundModel, base: RunConfig, best_file: Callable[[], Output]
) -> Tuning:
    """Write the config of the best trial that ran to its end, and describe the study."""
    with study.lock:
        ended = study.ended()
        complete = [trial for trial in ended if trial.state == TrialState.COMPLETE]
        if not complete:
            failures = [failure_of(trial) for trial in ended if failure_of(trial)]
            cause = failures[0] if failures else "ask for more trials"
            raise ConfigError(f"{study.path}: no trial ran to its end: {cause}")
        best = max(complete, key=lambda trial: trial.values[0])
        config = without_ignored(model, _config_of(best, base))
        best_file().write(tomli_w.dumps(config).encode())
    return Tuning(
        best=_describe(best),
        best_config=str(study.path / _BEST_CONFIG),
        trials=[_describe(trial) for trial in ended],
    )


def _describe(trial: FrozenTrial) -> Trial:
    pruned = trial.state == TrialState.PRUNED
    if failure_of(trial):
        score = None
    elif pruned:
        score = max(trial.intermediate_values.values())
    else:
        score = trial.value
    return Trial(
        number=number_of(trial),
        pruned=pruned,
        validations=len(trial.intermediate_values),
        score=score,
        settings=trial.user_attrs["settings"],
    )


def _config_of(trial: FrozenTrial, base: RunConfig) -> dict[str, Any]:
    # The budget of a trial is left out, because the final training should choose its own.
    config = base.model_dump(
        mode="json", exclude_none=True, exclude={"training": {"minutes", "steps", "epochs"}}
    )
    for section, values in trial.user_attrs["settings"].items():
        config[section] |= values
    return config


def _is_config_of_a_trial(study: Study, base: RunConfig, contents: bytes) -> bool:
    """Whether a file is as `tune` wrote it, now or in a release that had fewer keys."""
    try:
        found = tomllib.loads(contents.decode())
    except ValueError:
        return False
    is_as_written = tomli_w.dumps(found).encode() == contents
    return is_as_written and any(_is_part(found, _config_of(t, base)) for t in study.ended())


def _is_part(part: Any, whole: Any) -> bool:
    """Whether every key of `part`, at any depth, has the same value in `whole`."""
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(_is_part(value, whole.get(key)) for key, value in part.items())
    return bool(part == whole)
