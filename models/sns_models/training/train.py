"""Train a model into a run folder, or resume one."""

import platform
import time
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import torch
from lightning.fabric import Fabric

from sns_fast.toolkit import ConfigLike, PathName, Progress, silent
from sns_models import runs
from sns_models.config import load_config_to_resume
from sns_models.finding import ModelLike, find_model
from sns_models.hardware import choose_device, choose_precision
from sns_models.loading import load_run
from sns_models.runs import Outcome, Record, Run
from sns_models.training.building import checked_network, has_idle_parameters
from sns_models.training.folder import alone_in, claim, move_replacement_in
from sns_models.training.launch import count_processes, launched
from sns_models.training.learner import Learner

_RECORDED_PACKAGES = ("sns-fast", "torch", "lightning", "numpy")


def train(
    model: ModelLike,
    store: PathName,
    out: PathName,
    *,
    preset: str | None = None,
    config: ConfigLike = None,
    also: Sequence[PathName] | Mapping[str, Sequence[str | int]] = (),
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Run:
    """Train a model on a store, and write the result into a run folder.

    If the same arguments began a run in that folder, it is resumed. If that run has finished, it
    is returned as it is.

    Args:
        model: A name that `list_models` gives. For your own network, its class or `FILE.py:CLASS`.
        store: A data set, or a store of household power. It may be local or remote.
        out: The run's folder.
        preset: The name of a set of settings. Only power models have presets.
        config: A TOML file, or a mapping of the same shape. The next four arguments override it.
        also: For a power model, further stores to learn from, of any period. A mapping names the
            houses to take from each.
        minutes: Train for this long. The schedule of the learning rate is fitted to it.
        steps: Train for this many steps. On the same CPU, the result is then the same each time.
        seed: Decides the first weights, the order of the examples and every other random draw.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        devices: The number of processes that train, by default one for each GPU. If there are
            several, Lightning runs the calling script again in each.
        overwrite: Replace a different run at `out`, which stays whole until this one has finished.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        The finished run, with the weights that the setting `training.keep` chooses.

    Raises:
        ConfigError: If a setting is wrong, or if the loss diverges.
        RunError: If `out` holds something else, or cannot be written.

    Examples:
        Two small steps only show the call. Leave out `config` and `steps` to train a useful model.

        >>> import sns_models
        >>> config = {"training": {"batch_size": 8, "validation_examples": 16}}
        >>> run = sns_models.train("harmonic", "demo.zarr", "my-run", config=config, steps=2)
        >>> run.outcome.steps, run.outcome.examples
        (2, 16)
    """
    began = time.perf_counter()
    path, found = Path(out), find_model(model)
    existing = runs.read_record(path)
    settings = load_config_to_resume(
        found,
        existing.config if existing and existing.model == found.name else None,
        config,
        preset=preset,
        seed=seed,
        data={"also": also} if also else None,
        training={"minutes": minutes, "steps": steps},
    )
    hardware = choose_device(device)
    processes = count_processes(hardware, devices, settings)
    task = found.network.task(store, settings)
    record = Record(
        model=found.name,
        source=found.source,
        config=settings.model_dump(mode="json"),
        data=task.location,
        data_digest=task.digest,
        facts=task.facts.model_dump(mode="json"),
        versions=_versions(),
    )
    network = checked_network(found, task, settings)
    idle = processes > 1 and found.source is not None and has_idle_parameters(network, task)
    with alone_in(path):
        if folder := claim(path, found, record, overwrite):
            with launched(hardware, processes, idle_parameters=idle) as fabric:
                learner = Learner(
                    network, task, settings, fabric, began, folder=folder, progress=progress
                )
                learner.fit()
                if fabric.is_global_zero:
                    record.outcome = _conclude(learner, fabric)
                    _write_finished(folder, record, learner.best)
                    move_replacement_in(path)
    return load_run(path, found)


def _versions() -> dict[str, str]:
    packages = {name: version(name) for name in _RECORDED_PACKAGES}
    return {"python": platform.python_version(), **packages}


def _write_finished(folder: Path, record: Record, weights: runs.Tensors) -> None:
    """The checkpoint is deleted last, so that the run can resume wherever this is interrupted."""
    record.weights_digest = runs.digest_of_tensors(weights)
    runs.write_tensors(folder / runs.WEIGHTS, weights)
    runs.write_record(folder, record)
    (folder / runs.CHECKPOINT).unlink(missing_ok=True)


def _conclude(learner: Learner, fabric: Fabric) -> Outcome:
    """Tune the thresholds of the kept weights, and say how training went."""
    network, task, state, device = learner.network, learner.task, learner.state, fabric.device
    settings = learner.config.training
    network.load_state_dict(learner.best)
    final = task.validate(network.to(device).eval(), learner.schedule.final_validation_size(state))
    seconds = learner.seconds
    name = torch.cuda.get_device_name() if device.type == "cuda" else "CPU"
    return Outcome(
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        steps=state.step,
        examples=state.step * min(settings.batch_size, task.examples),
        seconds=seconds,
        waited=state.waited / seconds,
        hardware=f"{fabric.world_size} x {name}, {choose_precision(settings.precision, device)}",
        replayed=state.replayed,
        compiled=state.compiled,
        notes=state.notes,
        stopped_by=state.stopped_by or "",
        best_step=learner.schedule.kept(state).step,
        validation_score=final.score,
        thresholds=final.thresholds,
        history=state.history,
    )
