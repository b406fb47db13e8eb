"""Find the houses in any source of household power."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from sns_fast.base.errors import SourceError
from sns_fast.base.units import PathName
from sns_fast.power.config import ImportConfig, choose_houses
from sns_fast.power.meters import House
from sns_fast.power.readers.simulator import simulate_houses

PowerSources: TypeAlias = PathName | Iterable[PathName]

_HDF5 = (".h5", ".hdf5", ".hdf")


def as_list(sources: PowerSources) -> list[str]:
    """Return one source or several as a list of strings."""
    if isinstance(sources, str | PathLike):
        return [str(sources)]
    return [str(source) for source in sources]


def find_houses(
    sources: PowerSources,
    config: ImportConfig,
    *,
    only_aggregate: bool = False,
    stored: Callable[[str], Iterable[House]] = lambda source: (),
) -> list[House]:
    """List the chosen houses. A house whose name recurs in another source is called SOURCE/NAME.

    With `only_aggregate`, a table's other columns are not read, and a single column may have any
    name. This layer cannot open stores, so `stored` lists the houses of a source that is one.
    """
    found: list[House | Path] = []
    for source in as_list(sources):
        found += [*stored(source)] or _contents_of(source, config)
    houses = [item for item in found if isinstance(item, House)]
    if houses and config.join:
        raise SourceError(f"{houses[0].source}/{houses[0].name}: --join takes only tables")
    if paths := [item for item in found if isinstance(item, Path)]:
        from sns_fast.power.tables.houses import table_houses  # polars is slow to import

        houses += table_houses(paths, config, only_aggregate=only_aggregate)
    uses = Counter(house.name for house in houses)
    houses = [replace(h, name=f"{h.source}/{h.name}") if uses[h.name] > 1 else h for h in houses]
    by_name = {house.name: house for house in houses}
    if len(by_name) < len(houses):
        twice = Counter(house.name for house in houses).most_common(1)[0][0]
        raise SourceError(f"{twice}: two files or folders give a house of this name")

    if config.preset != "paper":
        choose_houses(config.dates, by_name)  # it refuses dates for a house that is not there

    def in_numeric_order(name: str) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(9), name)

    return [
        by_name[name]
        for name in choose_houses(config.houses, sorted(by_name, key=in_numeric_order))
    ]


def _contents_of(source: str, config: ImportConfig) -> list[House | Path]:
    """List the houses of a source, and its tables. A table may be a house or a part of one."""
    path = Path(source)
    if source == "simulated" and not path.exists():
        return list(simulate_houses(config))
    from sns_fast.power.readers import channels  # polars is slow to import

    try:
        path.stat()
        houses = list(_contents_at(path, config, named=True))
        if not houses and path.is_dir():
            # REDD keeps its houses one level down, in low_freq.
            places = [
                *path.iterdir(),
                *(labels.parent for labels in path.glob(f"*/*/{channels.LABELS}")),
            ]
            # Excel keeps a lock file, ~$NAME, beside a table that is open.
            visible = sorted(place for place in places if not place.name.startswith((".", "~$")))
            houses = [
                house for place in visible for house in _contents_at(place, config, named=False)
            ]
    except OSError as error:
        raise SourceError(f"{source}: {error.strerror}") from None
    if not houses:
        raise SourceError(
            f"{source}: not UK-DALE or REDD, NILMTK HDF5, or tables in CSV, Parquet or Feather"
        )
    return houses


def _contents_at(path: Path, config: ImportConfig, *, named: bool) -> Iterator[House | Path]:
    """Look at one file or folder. `named` says that the user gave this very path."""
    from sns_fast.power.exports import parquet  # polars is slow to import
    from sns_fast.power.readers import channels
    from sns_fast.power.tables import files

    whole = path.resolve()
    if (path / channels.LABELS).is_file():
        read = partial(channels.open_channels, path, config)
        yield House(whole.name, whole.parent.name, "channels", read)
    elif files.SUFFIX.search(path.name) and path.is_file():
        # Options for a table's columns ask for it to be read as a table, whoever wrote it.
        as_table = config.time or config.aggregate or config.column or config.unit or config.join
        if exported := [] if as_table else parquet.houses_in(path):
            yield from exported
        else:
            yield path
    elif path.suffix.lower() in _HDF5:
        if not all(map(find_spec, ("h5py", "hdf5plugin"))):
            raise SourceError(
                f"{path}: reading NILMTK's files needs an extra; in a clone of sns-fast, run "
                "pip install '.[nilmtk]'"
            )
        from sns_fast.power.exports import hdf5
        from sns_fast.power.readers import nilmtk

        if exported := hdf5.houses_in(path):
            yield from exported
            return
        for house, building in nilmtk.list_buildings(path).items():
            read = partial(nilmtk.open_building, path, building, house, config)
            yield House(f"house_{house}", path.stem, "nilmtk", read)
    elif path.is_file():
        # A folder also holds notes and licences, which are passed over.
        is_text = files.TEXT_SUFFIX.search(path.name) is not None
        if (named and is_text) or ((named or is_text) and files.has_header(path)):
            yield path
