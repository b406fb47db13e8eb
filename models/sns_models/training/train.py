"""Train a model into a run folder, or resume one."""

import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from sns_fast.toolkit import ConfigLike, PathName, Progress, config_differences, silent
from sns_models import runs
from sns_models.config import load_run_config
from sns_models.hardware import choose_device
from sns_models.registry import find_model
from sns_models.runs import Outcome, Record, Run, RunError
from sns_models.training.fit import count_processes, fit, new_network
from sns_models.training.learner import Learner

_OURS = (runs.WEIGHTS, runs.CHECKPOINT, runs.LOGS, "report*.html", ".*.partial")
_LOCK = ".lock"
_VERSIONED = ("sns-fast", "torch", "lightning", "numpy")


def train(
    model: str,
    store: PathName,
    out: PathName,
    *,
    preset: str | None = None,
    config: ConfigLike = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Run:
    """Train `model` on `store`, and keep the weights that `training.keep` asks for.

    A run that the same arguments began is resumed, and a finished one is returned as it is.

    Args:
        model: A name in `MODELS`.
        store: A data set, local or remote.
        out: The run's folder.
        preset: A named config, of those that the model's task has.
        config: A TOML file, or a mapping of the same shape. The next three arguments override it.
        minutes: Fit the whole schedule into this time.
        steps: Fit it into this many steps, which on a CPU repeats exactly.
        seed: Decides the first weights, the order of examples and every other draw.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        devices: The processes to train in, by default one for each GPU. With more than one,
            Lightning runs the calling script again in each.
        overwrite: Replace a different run at `out`.
        progress: Called with a stage, the units done and the units in all.
    """
    began, path = time.perf_counter(), Path(out)
    settings = load_run_config(
        model, config, preset=preset, seed=seed, training={"minutes": minutes, "steps": steps}
    )
    hardware = choose_device(device)
    processes = count_processes(hardware, devices, settings)
    kind = find_model(model).load()
    task = kind.task(store, settings)
    record = Record(
        model=model,
        config=settings.model_dump(mode="json"),
        data=task.location,
        data_digest=task.digest,
        facts=task.facts.model_dump(mode="json"),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in _VERSIONED},
    )
    network = new_network(kind, task, settings)
    with _alone_in(path):
        if not _claim(path, record, overwrite).outcome:
            learner = Learner(network, task, settings, path / runs.CHECKPOINT, progress, began)
            _finish(learner, hardware, processes, path, record, began)
    return runs.load_run(path)


def _finish(
    learner: Learner,
    hardware: torch.device,
    processes: int,
    path: Path,
    record: Record,
    began: float,
) -> None:
    network, task, settings = learner.network, learner.task, learner.config
    earlier = learner.state.seconds
    trainer = fit(learner, hardware, processes, path / runs.LOGS)
    if trainer.is_global_zero:
        state = learner.state
        network.load_state_dict(learner.best)
        final = task.validate(
            network.to(hardware).eval(), learner.schedule.final_validation_size(state)
        )
        seconds = earlier + time.perf_counter() - began
        name = torch.cuda.get_device_name() if hardware.type == "cuda" else "CPU"
        record.outcome = Outcome(
            parameters=sum(parameter.numel() for parameter in network.parameters()),
            steps=state.step,
            examples=state.step * min(settings.training.batch_size, task.examples),
            seconds=seconds,
            waited=state.waited / seconds,
            hardware=f"{trainer.world_size} x {name}, {trainer.precision}",
            stopped_by=state.stopped_by or "",
            best_step=learner.schedule.kept(state).step,
            validation_score=final.score,
            thresholds=final.thresholds,
            history=state.history,
        )
        runs.write_tensors(path / runs.WEIGHTS, learner.best)
        _write_record(path, record)
        (path / runs.CHECKPOINT).unlink(missing_ok=True)
    trainer.strategy.barrier()


@contextmanager
def _alone_in(path: Path) -> Iterator[None]:
    """Keep a second command out of the folder. The lock ends with the process."""
    ours = {*path.glob(".*.partial"), path / _LOCK}
    if (
        runs.read_record(path) is None
        and path.exists()
        and (path.is_file() or {*path.iterdir()} - ours)
    ):
        raise RunError(f"{path}: exists and is not a run folder, so it is never overwritten")
    with ExitStack() as stack:
        try:
            if os.environ.get("LOCAL_RANK", "0") == "0":
                path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path / _LOCK, timeout=2))
        except Timeout:
            raise RunError(f"{path}: another process is training this run") from None
        except OSError as error:
            raise RunError(f"{path}: cannot write: {error.strerror}") from None
        yield


def _is_damaged(path: Path, record: Record) -> bool:
    try:
        if record.outcome or (path / runs.CHECKPOINT).exists():
            runs.read_tensors(path / (runs.WEIGHTS if record.outcome else runs.CHECKPOINT))
    except RunError:
        return True
    return False


def _claim(path: Path, record: Record, overwrite: bool) -> Record:
    """Make the folder this run's, and return its record there."""
    if (there := runs.read_record(path)) is not None:
        # Read anew, so that a key that a later release adds is no difference.
        config = load_run_config(there.model, there.config).model_dump(mode="json")
        found = config_differences(
            {"model": there.model, **config}, {"model": record.model, **record.config}
        )
        found += ["it was trained on other data"] * (there.data_digest != record.data_digest)
        found += ["its weights are damaged"] * _is_damaged(path, there)
        if not found:
            return there
        if not overwrite:
            raise RunError(
                f"{path}: holds another run ({'; '.join(found)}); choose another path, or replace "
                "it with --overwrite"
            )
        # If this is cut short, the old record no longer claims to be finished.
        _write_record(path, there.model_copy(update={"outcome": None}))
        for old in [old for pattern in _OURS for old in path.glob(pattern)]:
            shutil.rmtree(old) if old.is_dir() else old.unlink()
    _write_record(path, record)
    return record


def _write_record(path: Path, record: Record) -> None:
    runs.write_file(path / runs.RECORD, record.model_dump_json(indent=1).encode())
