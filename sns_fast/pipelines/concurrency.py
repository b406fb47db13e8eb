"""Count how many appliances run at once in a source or a store."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from sns_fast.base.errors import ConfigError
from sns_fast.base.labels import LabelNames
from sns_fast.base.outputs import Output
from sns_fast.base.progress import Progress, silent
from sns_fast.base.units import PathName
from sns_fast.power.concurrency import ON_ABOVE, HouseConcurrency, describe_counts, seconds_by_count
from sns_fast.power.config import ImportConfig, choose_appliances
from sns_fast.power.sources import find_houses
from sns_fast.reports.tables import Column, Table
from sns_fast.settings.sections import ConfigLike, load_settings
from sns_fast.store.households import open_households
from sns_fast.store.reader import is_store


class Concurrency(BaseModel):
    """The report of `count_concurrency`."""

    simulated: bool
    houses: dict[str, HouseConcurrency]
    plot: str | None = None

    def tables(self) -> list[Table]:
        """Give the report as tables.

        Returns:
            One table with a row for each house. It gives how often 1, 2 to 5, 6 to 9, and 10 or
            more loads run, in percent of the time in which anything is on.
        """
        counts = [Column(name, format=".2f") for name in ("1", "2 to 5", "6 to 9", "10 or more")]
        columns = [Column("house"), Column("meters"), *counts, Column("max")]
        rows = [[name, own.meters, *own.percent, own.max] for name, own in self.houses.items()]
        return [Table("", columns, rows)]


def count_concurrency(
    source: PathName,
    *,
    houses: Sequence[str | int] | None = None,
    appliances: Sequence[str] | None = None,
    config: ConfigLike = None,
    plot: PathName | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Concurrency:
    """Count how many appliances are on at once: in each second of a source, or bin of a store.

    A meter is on above 5 W, or above its metadata's threshold, and off across gaps of over 60 s.
    The mains are left out.

    Args:
        source: A store that `import_power` wrote, or anything that it reads but a store of homes.
        houses: The houses to count, where 2 stands for house_2. By default, all.
        appliances: The labels to count. By default, all.
        config: A config of `import_power`, which says how tables are read and gives synonyms.
        plot: A file for a picture like Figures 2 and 3 of the COLD paper.
        overwrite: Whether to replace a file at `plot` that is not an earlier such picture.
        progress: A function that is called with a stage, the units done and the units in all.

    Returns:
        For each house, the seconds that it spends with each number of appliances on.

    Examples:
        >>> import sns_fast
        >>> found = sns_fast.count_concurrency("houses.zarr", appliances=["fridge", "kettle"])
        >>> found.houses["house_1"].max
        2
    """
    output = None
    if plot is not None:
        output = Output(plot, "power concurrency", inputs=[source, config], overwrite=overwrite)
    settings = load_settings(
        ImportConfig, config, houses=houses or None, appliances=appliances or None
    )
    if settings.start or settings.end or settings.dates:
        raise ConfigError("concurrency counts a whole source; for some dates, import those first")
    if is_store(source):
        result = _count_in_store(source, settings)
    else:
        result = _count_in_source(source, settings, progress)
    if output:
        from sns_fast.power.plots import plot_concurrency

        by_house = {name: house.seconds for name, house in result.houses.items()}
        with output.replacing() as file:
            plot_concurrency(file, by_house, result.simulated)
        result.plot = str(plot)
    return result


def _count_in_store(store: PathName, settings: ImportConfig) -> Concurrency:
    data = open_households(store)
    names = data.choose_houses(settings.houses)
    labels = data.choose_appliances(settings.appliances, names)
    result = Concurrency(simulated=data.simulated, houses={})
    for name in names:
        on = [power > ON_ABOVE for label, power in data[name].power.items() if label in labels]
        seconds = data.period * np.bincount(np.atleast_1d(np.sum(on, axis=0, dtype=int)))
        result.houses[name] = describe_counts(len(on), seconds)
    return result


def _count_in_source(source: PathName, settings: ImportConfig, progress: Progress) -> Concurrency:
    found, name_of = find_houses(source, settings), LabelNames(settings.synonyms)
    result = Concurrency(simulated=False, houses={})
    wanted = set(map(name_of, settings.appliances or ()))
    metered = []
    for house in found:
        opened = house.open()
        result.simulated |= opened.simulated or house.kind == "simulated"
        meters = [meter for meter in opened.appliances if meter.dates]
        del opened  # or its table would stay in memory while the next house is read
        metered += [name_of(meter.label) for meter in meters]
        meters = [meter for meter in meters if not wanted or name_of(meter.label) in wanted]
        seconds = seconds_by_count(house, meters, progress)
        result.houses[house.name] = describe_counts(len(meters), seconds)
    choose_appliances(settings.appliances, metered, settings.synonyms)
    return result
