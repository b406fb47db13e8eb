"""`evaluate` and `predict`, which serve every kind of model."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sns_fast.toolkit import PathName, Progress, fingerprint_of, silent
from sns_models import user_code
from sns_models.finding import ModelLike
from sns_models.hardware import choose_device
from sns_models.loading import load_run
from sns_models.networks.base import task_of
from sns_models.results import Prediction, Scores, files_of_run, report_output
from sns_models.runs import Run, RunError


def evaluate(
    run: PathName | Run,
    data: PathName | None = None,
    *,
    model: ModelLike | None = None,
    split: str | None = None,
    method: str | None = None,
    generation: bool | None = None,
    report: PathName | bool = True,
    overwrite: bool = False,
    device: str = "auto",
    progress: Progress = silent,
    **options: Any,
) -> Scores:
    """Score a run on data that has labels, and write an HTML report.

    Args:
        run: A trained run, or its folder.
        data: A store of the kind that the run was trained on. By default it is that same store.
            A waveform model also takes a store of homes, PLAID's aggregated release, or a manifest
            whose files have several labels.
        model: For a run of your own network, its class or `FILE.py:CLASS`.
        split: Which split of a store to score. The default is "test".
        method: For a power model that has not learnt the status, the thresholding method that
            turns its power into ON and OFF.
        generation: For measured mixtures, True if the home may feed the grid. The sign of the
            current is then kept as it is.
        report: The HTML file to write, True for one in the run's folder, or False for none. If
            the one in the run's folder cannot be written, a note in the scores says why.
        overwrite: Replace a file there that is not an earlier report. An input is never replaced.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        progress: Called with a stage, the units done and the units in all.
        **options: Further options of the run's kind of data. One that does not apply is an error.
            For a store of homes, `home` names the one home to score, and `adapt=True` first teaches
            the model the devices of each home.

    Returns:
        An `Evaluation` for mixtures, a `HomesEvaluation` for homes, or a `PowerEvaluation` for
        household power. An F1 lies between 0 and 1, and a mean absolute error (`mae`) is in watts.

    Examples:
        >>> import sns_models
        >>> scores = sns_models.evaluate("run", split="validation", report=False)
        >>> scores.model, scores.split, scores.simulated
        ('harmonic', 'validation', True)
        >>> 0 <= scores.f1 <= 1
        True
    """
    run = load_run(run, model)
    where = _training_data(run) if data is None else str(data)
    if not isinstance(report, bool):
        report_output(report, run.path, where, overwrite)  # A wrong path fails before the work.
    options |= {"split": split, "method": method, "generation": generation}
    with running(run, device):
        scores = task_of(run).evaluate(run, where, options, progress).of_run(run)
    scores.notes.extend(run.notes)
    if not isinstance(report, bool):
        scores.save(report, overwrite=overwrite)
    elif report:
        try:
            scores.save(run.path / _report_name(data, options), overwrite=overwrite)
        except RunError as error:
            scores.notes.append(f"No report was written ({error}). --report names another place.")
    return scores


def predict(
    run: PathName | Run,
    data: Any,
    out: PathName | None = None,
    *,
    model: ModelLike | None = None,
    overwrite: bool = False,
    device: str = "auto",
    progress: Progress = silent,
    **options: Any,
) -> Prediction:
    """Find the appliances in a recording, or in a meter's readings, of any length.

    Args:
        run: A trained run, or its folder.
        data: For a waveform model, a FLAC, WAV, CSV or NPY file of voltage and current, or a
            `sns_fast.Recording`. For a power model, whatever `sns_fast.import_power` reads as one
            house, a store, a `sns_fast.Household`, or an array of watts of shape (time,) at the
            model's own period.
        out: A file to save the result in. Its suffix chooses between a table and a picture.
        model: For a run of your own network, its class or `FILE.py:CLASS`.
        overwrite: Replace a file at `out` that is not an earlier prediction. An input is never
            replaced.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        progress: Called with a stage, the units done and the units in all.
        **options: How to read the data. An option that does not apply is an error.

            A waveform model takes `rate` in hertz, `voltage_scale`, `current_scale` and
            `channels`, as a manifest does. It corrects a reversed probe and swapped channels, as
            `generate` does. If the home may feed the grid, give `generation=True`. The sign of the
            current is then kept, unless `flip=True` reverses it.

            A power model takes the `config` of `sns_fast.import_power`, and that function's
            arguments from `timezone` to `join`. `house` chooses one of several houses. `rows` says
            what each row of `out` stands for: "samples", "days" or "runs".

    Returns:
        A `Timeline` from a waveform model, or a `Disaggregation` from a power model. Times are in
        seconds, and powers are in watts.

    Examples:
        >>> import sns_models
        >>> timeline = sns_models.predict(
        ...     "run", "kitchen.flac", "timeline.csv", voltage_scale=1823, current_scale=34
        ... )
        >>> timeline.recording, round(timeline.duration)
        ('kitchen.flac', 6)
        >>> running = [(each.label, each.start, each.end) for each in timeline.intervals]
    """
    run = load_run(run, model)
    task = task_of(run)
    output = None
    if out is not None:
        sources = data if isinstance(data, list | tuple) else [data]
        output = task.Predicted.output(out, [*files_of_run(run.path), *sources], overwrite)
    with running(run, device):
        prediction = task.predict(run, data, options, progress)
    prediction.notes.extend(run.notes)
    if output:
        with output.replacing() as temporary:
            prediction.write(temporary)
    return prediction


def _training_data(run: Run) -> str:
    """Where the run's training store is. It is an error if the store has gone or has changed."""
    where = run.record.data
    found = fingerprint_of(where)
    if found is None:
        raise RunError(f"{run.path}: its data is no longer at {where}; say where it is")
    if found != run.record.data_digest:
        raise RunError(f"{where}: no longer what {run.path} was trained on; name it to score it")
    return where


def _report_name(data: PathName | None, options: Mapping[str, Any]) -> str:
    """A name that shows what was scored and how, so that a report on something else is kept."""
    parts = ["report"]
    if data is not None:
        place = Path(data).resolve()
        parts.append(place.parent.name if place.stem.lower() == "manifest" else place.stem)
    if options["split"] and options["split"] != "test":
        parts.append(options["split"])
    parts += [str(options[key]) for key in ("method", "home") if options.get(key)]
    parts += [key for key in ("adapt", "generation") if options.get(key)]
    return "-".join(re.sub(r"\W+", "_", part) for part in parts) + ".html"


@contextmanager
def running(run: Run, device: str) -> Iterator[None]:
    """Put the network on a device for the block, and explain any failure of a user's network."""
    run.network.to(choose_device(device))
    try:
        yield
    except RuntimeError as error:
        kind = type(run.network)
        if run.record.source is None or not user_code.comes_from(kind, error):
            raise
        cause = user_code.describe(error, kind.__module__)
        raise RunError(f"{run.path}: {run.record.model} failed on this data: {cause}") from error
    finally:
        run.network.cpu()
