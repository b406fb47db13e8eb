"""Train and score models over seeds and folds, and write the tables that compare them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import sns_fast
from sns_fast import ConfigError, Dataset, Households
from sns_fast.toolkit import (
    ConfigLike,
    PathName,
    Progress,
    Scheduler,
    counter,
    open_files,
    silent,
    start_runner,
)
from sns_models.config import load_run_config
from sns_models.finding import ModelLike
from sns_models.power.config import PowerConfig
from sns_models.power.evaluation import SIMULATED
from sns_models.sweeping import paper
from sns_models.sweeping.folder import Folder
from sns_models.sweeping.folds import Fold, device_folds, holding_out, house_folds
from sns_models.sweeping.grid import Grid, Variant, models_to_compare
from sns_models.sweeping.jobs import Job, run_jobs
from sns_models.sweeping.means import means_of
from sns_models.sweeping.results import CSV, LATEX, MARKDOWN, SCORES, Sweep
from sns_models.sweeping.rows import Cell


def sweep(
    models: ModelLike | Sequence[ModelLike],
    store: PathName,
    out: PathName,
    *,
    seeds: Sequence[int] | None = None,
    folds: int | None = None,
    methods: Sequence[str] | None = None,
    weights: Sequence[float] | None = None,
    preset: str | None = None,
    config: ConfigLike = None,
    minutes: float | None = None,
    steps: int | None = None,
    device: str = "auto",
    scheduler: Scheduler = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Sweep:
    """Compare models: train and score each for every seed and fold, and write tables of the means.

    Call it again to resume, also with more models or seeds. The tables then show what the latest
    call asked for. A call with other data, folds or settings is refused.

    Args:
        models: Models for one kind of data, each as `train` takes it. One string may list several,
            with commas between them.
        store: A data set, or a store of household power.
        out: The folder for the runs, and for `summary.csv`, `summary.md` and `summary.tex`.
        seeds: Train each model once with each seed. The default is the seed of the config. The
            seeds do not change the folds.
        folds: Cross-validate over this many folds of the devices or houses. By default the runs
            use the store's own split.
        methods: For power models, the thresholding methods to try: "mp", "vs", "at" or "auto".
        weights: For power models, the weights of classification in the loss to try. Without
            folds, `conv`, `gru` and `tcn` take the thresholding paper's methods and weights by
            default. In any other sweep, each model keeps those of its config.
        preset: The name of a set of settings, for every model. Only power models have presets.
        config: A TOML file or a mapping of the same shape, for every model.
        minutes: The training time of each run.
        steps: The number of steps of each run.
        device: "cpu", "cuda", or "auto" for a GPU if there is one.
        scheduler: A dask.distributed `Client`, address or scheduler file, to train on its workers.
            They must see the store, `out` and any model's file at the same paths.
        overwrite: Replace other runs and results in `out`.
        progress: Called with a stage, the units done and the units in all.

    Returns:
        The scores of each run as `cells`, their `means`, and the `files` that were written. An F1
        lies between 0 and 1, and a mean absolute error (`mae`) is in watts.

    Examples:
        >>> import sns_fast
        >>> import sns_models
        >>> _ = sns_fast.generate("small.zarr", "library.zarr", examples=100, recipes_only=True)
        >>> config = {"training": {"batch_size": 8}}
        >>> result = sns_models.sweep(
        ...     "cold-small", "small.zarr", "comparison", seeds=[0, 1], config=config, steps=1
        ... )
        >>> [(cell.model, cell.seed) for cell in result.cells]
        [('cold-small', 0), ('cold-small', 1)]
        >>> result.caption
        'Mean ± standard deviation over 2 seeds, on one split. The data is simulated.'
    """
    if folds is not None and folds < 2:
        raise ConfigError(f"folds must be 2 or more, not {folds}")
    budget = {"minutes": minutes, "steps": steps}
    load_config = partial(load_run_config, config=config, preset=preset, training=budget)
    compared = models_to_compare(models, load_config)
    power = [model.config for model in compared if isinstance(model.config, PowerConfig)]
    data = sns_fast.open_households(store) if power else sns_fast.open_dataset(store)
    grid = Grid.of(store, compared, seeds, folds, methods, weights)
    variants = [variant for model in compared for variant in grid.variants(model, load_config)]

    folder = Folder(Path(out), [store, config], overwrite)
    folder.check(data.fingerprint or "", folds, compared)
    # A file in the way is found before anything is trained.
    for name in (CSV, MARKDOWN, LATEX, SCORES):
        folder.output(name)
    if grid.is_the_papers:
        folder.output(paper.TABLES)

    with start_runner(None, scheduler, None, "cpu", progress) as runner:
        runner.check_store(open_files(store), write=False)
        runner.check_store(open_files(out), write=True)
        if folds is None:
            planned_folds, notes = [Fold(None, store)], list[str]()
        elif isinstance(data, Households):
            planned_folds, notes = house_folds(store, data, power, folds)
        else:
            planned_folds, notes = device_folds(
                data, folds, folder.path / "folds", overwrite, progress
            )
        jobs = [
            _job(variant, fold, data, folder, device, remote=runner.remote)
            for variant in variants
            for fold in planned_folds
        ]
        advance = counter(progress, "sweeping", len(jobs))

        def finished(model: str) -> None:
            folder.record(model)
            advance(1)

        cells = run_jobs(jobs, runner, finished)

    result = Sweep(
        cells=cells,
        means=means_of(cells),
        caption=_caption(cells, len(grid.seeds), folds),
        notes=notes or _notes_of_one_split(cells),
        tables=paper.tables_of(cells) if grid.is_the_papers else "",
        files=[],
    )
    contents = result.contents()
    if grid.is_the_papers:
        contents |= {paper.TABLES: result.tables.encode(), **paper.figures_of(cells)}
    for name, content in contents.items():
        folder.output(name).write(content)
        result.files.append(str(folder.path / name))
    return result


def _job(
    variant: Variant,
    fold: Fold,
    data: Dataset | Households,
    folder: Folder,
    device: str,
    *,
    remote: bool,
) -> Job:
    """The job that trains one variant in one fold."""
    name, config = variant.name, variant.config
    if fold.number is not None:
        name += f"-f{fold.number}"
        if isinstance(data, Households):
            config = holding_out(config, fold, data)
    path = folder.path / "runs" / name
    return Job(
        # A worker has its own working folder, so it needs absolute paths.
        model=variant.model.portable if remote else variant.model.found,
        store=open_files(fold.store).address if remote else fold.store,
        folder=path.absolute() if remote else path,
        config=config,
        methods=variant.methods,
        weight=variant.weight,
        fold=fold.number,
        device=device,
        overwrite=folder.overwrite,
    )


def _caption(cells: list[Cell], seeds: int, folds: int | None) -> str:
    if folds is not None:
        caption = f"Mean ± standard deviation over {folds} folds with {seeds} seed(s) each."
    elif seeds > 1:
        caption = f"Mean ± standard deviation over {seeds} seeds, on one split."
    else:
        caption = "From one run of each model, on one split."
    return f"{caption} {SIMULATED}" if cells[0].scores.simulated else caption


def _notes_of_one_split(cells: list[Cell]) -> list[str]:
    """The notes that all the runs share, such as how many of the test devices were trained on."""
    shared = set.intersection(*(set(cell.scores.notes) for cell in cells)) - {SIMULATED}
    return [note for note in cells[0].scores.notes if note in shared]
