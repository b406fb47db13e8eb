"""Load the trained network that a run folder holds."""

import shlex
from pathlib import Path

from pydantic import ValidationError

from sns_fast import ConfigError
from sns_fast.toolkit import PathName
from sns_models import user_code
from sns_models.config import load_stored_config
from sns_models.finding import FoundModel, ModelLike, find_model, find_registered
from sns_models.runs import (
    RECORD,
    WEIGHTS,
    Record,
    Run,
    RunError,
    code_differs,
    load_weights,
    read_record,
    read_weights,
)


def load_run(run: PathName | Run, model: ModelLike | None = None) -> Run:
    """Load a finished run.

    Loading never runs code from the folder, and never imports a file that the folder names.

    Args:
        run: The run's folder. A `Run` is returned as it is, unless `model` is given.
        model: For a run of your own network, its class or `FILE.py:CLASS`.

    Returns:
        The run. Its `network` is in evaluation mode on the CPU. A waveform network maps currents
        in amperes, of shape (batch, samples), to logits of shape (batch, labels).

    Raises:
        RunError: If the folder holds no finished run, or if the run is damaged.

    Examples:
        >>> import sns_models
        >>> import torch
        >>> run = sns_models.load_run("run")
        >>> run.record.model, run.facts.window
        ('harmonic', 20000)
        >>> logits = run.network(torch.zeros(2, run.facts.window))
        >>> logits.shape == (2, len(run.facts.labels))
        True
    """
    if isinstance(run, Run) and model is None:
        return run
    path = run.path if isinstance(run, Run) else Path(run)
    record = read_record(path)
    if record is None:
        raise RunError(f"{path}: not a run folder (no {RECORD} of ours)")
    if record.outcome is None:
        raise RunError(f"{path}: training is unfinished; run the command that began it again")
    found = _registered_model(path, record) if model is None else find_model(model)
    if found.name != record.model:
        raise RunError(f"{path}: was trained with the model {record.model}, and not {found.name}")
    try:
        config = load_stored_config(found, record.config)
        facts = found.network.task.Facts.model_validate(record.facts)
    except ConfigError as error:
        raise RunError(f"{path}: {found.name} no longer takes its {error}") from None
    except ValidationError:
        raise RunError(f"{path}: {RECORD} is damaged, or is of another kind of model") from None
    with user_code.explained(found.network, "building it"):
        network = found.network(config.network, facts)
    mismatch = load_weights(network, read_weights(path, record))
    if mismatch:
        if record.source is None:
            raise RunError(f"{path}: {RECORD} is damaged, or does not belong to {WEIGHTS}")
        raise RunError(
            f"{path}: its weights do not fit {found.name} as it is now ({mismatch}); put the class "
            "back as it was, or train it again"
        )
    notes = []
    if code_differs(record.source, found.source):
        notes.append(f"The code of {found.name} has changed since this run was trained.")
    return Run(path, record, record.outcome, config, facts, network.eval(), tuple(notes))


def _registered_model(path: Path, record: Record) -> FoundModel:
    """The model that a run names. For safety, it must be of the zoo or of an installed package."""
    source = record.source
    if source and not source.package:
        named = shlex.quote(f"{_relative_if_inside(source.file or 'FILE.py')}:{record.model}")
        raise RunError(
            f"{path}: its model {record.model} is not of the zoo, and a run never loads code by "
            f"itself. If you trust that code, add --model {named} (in Python, model=)"
        )
    found = find_registered(record.model)
    was_of_the_zoo = source is None
    # A package's model never stands in for one of the zoo that has the same name, or the reverse.
    if found and (found.source is None) == was_of_the_zoo:
        return found
    if source:
        raise RunError(f"{path}: its model {record.model} needs the package {source.package}")
    raise RunError(f"{path}: its model {record.model!r} is not in the zoo; upgrade sns-fast")


def _relative_if_inside(file: str) -> Path:
    """The path as a user would type it, which is relative if it lies in the working folder."""
    path = Path(file)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
