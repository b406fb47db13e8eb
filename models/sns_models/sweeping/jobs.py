"""Train and score the runs of a sweep, here or on a cluster."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sns_fast.toolkit import PathName, Runner
from sns_models.finding import ModelLike
from sns_models.power.results import PowerEvaluation
from sns_models.sweeping.rows import Cell
from sns_models.training.train import train
from sns_models.verbs import evaluate
from sns_models.waveforms.results import Evaluation

# torch has one random generator for a whole process, so two runs in it would not repeat.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """One run, and the methods to score it under. It can be pickled and sent to a worker."""

    model: ModelLike
    store: PathName
    folder: Path
    config: dict[str, Any]
    methods: tuple[str | None, ...]
    weight: float | None
    fold: int | None
    device: str
    overwrite: bool


def run_jobs(jobs: Sequence[Job], runner: Runner, finished: Callable[[str], None]) -> list[Cell]:
    """Do all jobs, and return their scores in order. A run that finished before is only scored.

    `finished` is called with the name of the model each time that a job ends.
    """
    cells: dict[int, list[Cell]] = {}

    def collect(result: tuple[int, list[Cell]]) -> None:
        number, own = result
        cells[number] = own
        finished(own[0].model)

    if runner.remote:
        runner.run(_run_job, enumerate(jobs), collect)
    else:
        # One run already fills the cores, and only this thread can save it on Ctrl-C.
        for numbered in enumerate(jobs):
            collect(_run_job(numbered))
    return [cell for number in sorted(cells) for cell in cells[number]]


def _run_job(numbered: tuple[int, Job]) -> tuple[int, list[Cell]]:
    number, job = numbered
    with _ONE_AT_A_TIME:
        run = train(
            job.model,
            job.store,
            job.folder,
            config=job.config,
            device=job.device,
            devices=1,
            overwrite=job.overwrite,
        )
        cells = []
        for method in job.methods:
            scores = evaluate(run, job.store, method=method, report=False, device=job.device)
            assert isinstance(scores, Evaluation | PowerEvaluation)
            cell = Cell(
                model=run.record.model,
                method=method,
                weight=job.weight,
                seed=run.config.seed,
                fold=job.fold,
                run=str(job.folder),
                steps=run.outcome.steps,
                scores=scores,
            )
            cells.append(cell)
    return number, cells
