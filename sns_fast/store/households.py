"""Read the houses of a store of household power."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from sns_fast.base.errors import StoreError
from sns_fast.base.units import PathName
from sns_fast.power.config import choose_appliances, choose_houses
from sns_fast.power.households import Household
from sns_fast.store.power_layout import PowerHeader
from sns_fast.store.reader import BaseReader


class Households(Mapping[str, Household]):
    """The houses of a store of household power. It maps each name to a `Household`.

    `open_households` returns one. A house is read from the store each time that you index it.

    Examples:
        >>> import sns_fast
        >>> houses = sns_fast.open_households("houses.zarr")
        >>> list(houses)
        ['house_1', 'house_2', 'house_5']
        >>> houses.appliances
        ['dishwasher', 'fridge', 'kettle', 'microwave', 'washing_machine']
        >>> houses["house_1"].aggregate.shape
        (86400,)
    """

    def __init__(self, reader: BaseReader, header: PowerHeader) -> None:
        self._reader, self._header = reader, header
        self.appliances = header.appliances
        """The labels of the appliances that any of the houses meters."""
        self.period = header.period
        """The length of a bin, in seconds."""
        self.simulated = header.simulated
        """Whether any of the houses is simulated."""
        self.resampling = {
            key: header.config[key] for key in ("period", "hold", "floor", "ceiling")
        }
        """The settings with which the readings were averaged into bins."""
        self.location = reader.files.address
        """The store's absolute path or URL."""
        self.fingerprint = reader.fingerprint
        """The digest of the store's contents."""

    def __getitem__(self, name: str) -> Household:
        info = self._header.houses[name]
        rows = slice(info.offset, info.offset + info.length)
        table = (
            self._reader.array("power").read(rows)
            if info.appliances
            else np.empty((0, 0), np.float32)
        )
        power = {label: table[:, self.appliances.index(label)].copy() for label in info.appliances}
        return Household(
            start=info.start,
            period=self.period,
            aggregate=self._reader.array("aggregate").read(rows),
            power=power,
            resolution=info.resolution,
            resolutions={
                label: meter.resolution for label, meter in info.meters.items() if meter.resolution
            },
            timezone=info.timezone,
            notes=tuple(info.notes),
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._header.houses)

    def __len__(self) -> int:
        return len(self._header.houses)

    def origin_of(self, name: str) -> str | None:
        """Say where a house is from, so that the same house can be recognised in another store.

        Args:
            name: The house's name in this store.

        Returns:
            The published set, such as "REFIT". If the house in that set is certain, it follows, as
            in "REFIT/house_2". The result is None if the origin is unknown.
        """
        if self._kind_of(name) != "simulated":
            return self._header.houses[name].origin
        config = self._header.config
        return f"simulated/{config['seed']}/{config['days']}/{name.split('/')[-1]}"

    def mains_power_of(self, name: str) -> str | None:
        """Say which kind of power a house's aggregate is.

        Args:
            name: The house's name in this store.

        Returns:
            "active" or "apparent", or None if that is unknown.
        """
        # Earlier stores do not record it. From a folder of channels, they took channel 1.
        default = "apparent" if self._kind_of(name) == "channels" else None
        return self._header.houses[name].mains_power or default

    def _kind_of(self, name: str) -> str:
        return next(source.kind for source in self._header.sources if source.name == name)

    def choose_houses(self, wanted: Iterable[str | int] | None) -> list[str]:
        """Turn a user's choice of houses into their names.

        Args:
            wanted: Names or numbers, where 2 stands for house_2. None means all houses.

        Returns:
            The names of those houses in this store.

        Examples:
            >>> import sns_fast
            >>> sns_fast.open_households("houses.zarr").choose_houses([2])
            ['house_2']
        """
        return choose_houses(wanted, self)

    def choose_appliances(self, wanted: Iterable[str] | None, houses: Iterable[str]) -> list[str]:
        """Turn a user's choice of appliances into their labels.

        Args:
            wanted: Names in any spelling. None means all appliances.
            houses: The names of the houses whose appliances can be chosen.

        Returns:
            The labels of those appliances in this store.

        Examples:
            >>> import sns_fast
            >>> houses = sns_fast.open_households("houses.zarr")
            >>> houses.choose_appliances(["Washing Machine"], houses)
            ['washing_machine']
        """
        metered = [label for house in houses for label in self._header.houses[house].appliances]
        return choose_appliances(wanted, metered, self._header.config["synonyms"])


def open_households(store: PathName) -> Households:
    """Open a finished store of household power, as `import_power` makes it.

    Args:
        store: A folder, a zip archive, or a URL that starts with s3:// or gs://.

    Returns:
        A mapping from names, such as "house_1", to each `Household`. A house has the mean watts in
        each bin, for its aggregate and for each metered appliance.

    Raises:
        StoreError: If the store is absent, unfinished, damaged or of another kind.

    Examples:
        >>> import sns_fast
        >>> house = sns_fast.open_households("houses.zarr")["house_1"]
        >>> house.period
        60
        >>> house.power["fridge"].shape == house.aggregate.shape
        True
    """
    reader = BaseReader(store)
    if not isinstance(reader.header, PowerHeader):
        raise StoreError(
            f"{store}: holds waveforms, not household power; see `sns-fast power import`"
        )
    return Households(reader, reader.header)
