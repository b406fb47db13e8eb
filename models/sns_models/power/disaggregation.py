"""What a power model's `predict` returns."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python

from sns_fast import Household
from sns_fast.toolkit import Float32Array, FloatArray, Table, html, stretches
from sns_models.power import energy_tables
from sns_models.power.energy import (
    JOULES_TO_A_KWH,
    Activation,
    Day,
    activations,
    daily_energy,
    name_of_the_rest,
)
from sns_models.results import PICTURES, Prediction
from sns_models.runs import write_file

if TYPE_CHECKING:
    import polars as pl

Rows: TypeAlias = Literal["samples", "days", "runs"]

_MOST_DAYS_PRINTED = 31
_MOST_RUNS_PRINTED = 10


@dataclass(frozen=True)
class Disaggregation(Prediction):
    """What a power model finds in a meter's readings: series, daily energies and runs.

    Each series has the shape (time,), with NaN in the gaps of the aggregate. Power is in watts, and
    the appliances never add up to more than the aggregate.

    Examples:
        >>> import sns_models
        >>> found = sns_models.predict("tcn", [500.0] * 2880)  # two days, one value a minute
        >>> found.power["fridge"].shape
        (2880,)
        >>> [round(day.total_kwh, 1) for day in found.days]
        [12.0, 12.0]
        >>> list(found.days[0].kwh)[-1]  # what no appliance explains
        'other'
    """

    formats = (".csv", ".parquet", ".html", *PICTURES)

    time: NDArray[np.datetime64]
    """The start of each bin, in UTC. For a plain array of watts, it is counted from 1970."""
    aggregate: Float32Array
    """The power of the whole house."""
    power: dict[str, Float32Array]
    """The estimated power of each appliance."""
    status: dict[str, Float32Array]
    """For each appliance, 1 where it is estimated to be ON and 0 where it is OFF."""
    methods: dict[str, str]
    """For each appliance, the thresholding method that defines ON."""
    period: int
    """The seconds in a bin."""
    notes: list[str]
    sources: tuple[str, ...] = ()
    """The files or folders that were read."""
    simulated: bool = False
    """Whether the model was trained on simulated houses."""
    timezone: str | None = None
    """The zone of the house's clocks. Where it is unknown, days and clock times are in UTC."""
    rows: Rows = "samples"
    """What a row is when it is saved as a table."""

    @cached_property
    def days(self) -> list[Day]:
        """The kWh of each appliance, and of the rest, on each day."""
        return daily_energy(self._house)

    @cached_property
    def runs(self) -> list[Activation]:
        """The clock time and the energy of each run, in the order of their starts."""
        return activations(self._house, self.status)

    def totals(self) -> dict[str, Any]:
        """Add up the whole series.

        Returns:
            Under "appliances", each one's "kwh", "hours_on" and number of "activations". The
            meter's energy is under "total_kwh", of which "other_kwh" is unexplained, and what it
            fed into the grid is under "exported_kwh". "samples" and "missing" count the bins.
        """
        appliances = {
            name: {
                "method": self.methods[name],
                "kwh": float(np.nansum(power, dtype=np.float64)) * self.period / JOULES_TO_A_KWH,
                "hours_on": int(np.count_nonzero(self.status[name] == 1)) * self.period / 3600,
                "activations": len(stretches(self.status[name] == 1)),
            }
            for name, power in self.power.items()
        }
        return {
            "samples": len(self.time),
            "missing": int(np.isnan(self.aggregate).sum()),
            "appliances": appliances,
            "other_kwh": sum(day.kwh.get(self._rest, 0.0) for day in self.days),
            "total_kwh": sum(day.total_kwh or 0.0 for day in self.days),
            "exported_kwh": sum(day.exported_kwh or 0.0 for day in self.days),
            "timezone": self.timezone,
            "notes": self.notes,
        }

    def to_json(self) -> dict[str, Any]:
        """Give what `--json` prints.

        Returns:
            The keys of `totals`, and the lists "days" and "runs".
        """
        days, runs = to_jsonable_python(self.days), to_jsonable_python(self.runs)
        return self.totals() | {"days": days, "runs": runs}

    def tables(self) -> list[Table]:
        """Give the result as tables.

        Returns:
            The kWh of each appliance, and then the days or the runs if `rows` asks for those.
            Otherwise the days, or the months of a long series, and the largest runs follow.
        """
        totals = energy_tables.totals(self.totals(), self._rest)
        names = [*self.power, self._rest]
        if self.rows == "runs":
            return [totals, energy_tables.runs("Runs", self.runs)]
        if self.rows == "days":
            return [totals, energy_tables.by_day(self.days, names)]
        few = len(self.days) <= _MOST_DAYS_PRINTED
        by_time = energy_tables.by_day if few else energy_tables.by_month
        return [totals, by_time(self.days, names), self._largest_runs()]

    def summary(self) -> list[str]:
        """Give the lines that are printed with the tables.

        Returns:
            The notes, the zone of the clock times, and the numbers of samples and of gaps.
        """
        missing = int(np.isnan(self.aggregate).sum())
        samples = f"{len(self.time):,} samples, {missing:,} in gaps."
        return [*self._remarks(), f"{samples} --out writes a table of them, or a page."]

    def inputs(self) -> list[object]:
        """List what `save` must not write over.

        Returns:
            The files and folders that were read.
        """
        return list(self.sources)

    def write(self, path: Path) -> None:
        """Write the file for `save`, which first checks that nothing would be lost.

        Args:
            path: The file. Its suffix chooses a page, a picture or a table.
        """
        suffix = path.suffix.lower()
        if suffix == ".html":
            write_file(path, self._page().encode())
        elif suffix in PICTURES:
            write_file(path, self._picture(suffix))
        else:
            write_file(path, self._table(suffix))

    @property
    def _house(self) -> Household:
        start = int(self.time[0].astype("datetime64[s]").astype(np.int64))
        return Household(start, self.period, self.aggregate, self.power, timezone=self.timezone)

    @property
    def _rest(self) -> str:
        return name_of_the_rest(self.power)

    @property
    def _title(self) -> str:
        title = Path(self.sources[0]).name if self.sources else "aggregate"
        if len(self.sources) > 1:
            title += f" and {len(self.sources) - 1} more"
        return f"{title} (model trained on simulated data)" if self.simulated else title

    def _remarks(self) -> list[str]:
        """Return the notes, and sentences that say how to read the days."""
        remarks = [*self.notes]
        if self.timezone:
            remarks.append(f"Days and clock times are those of {self.timezone}.")
        elif self._house.start == 0:
            remarks.append("The series has no clock, so days are counted from its first sample.")
        else:
            remarks.append("Days and clock times are in UTC; --timezone gives the house's own.")
        empty = sum(not day.kwh for day in self.days)
        partial = sum(not day.complete for day in self.days) - empty
        if partial or empty:
            remarks.append(
                f"Days: {len(self.days) - partial - empty:,} whole, {partial:,} partial and "
                f"{empty:,} with no readings. Energies cover only the hours with readings."
            )
        return remarks

    def _largest_runs(self) -> Table:
        if len(self.runs) <= _MOST_RUNS_PRINTED:
            return energy_tables.runs("Runs", self.runs, [] if self.runs else ["None was found."])
        largest = sorted(self.runs, key=lambda run: -run.kwh)[:_MOST_RUNS_PRINTED]
        note = f"These are the largest of {len(self.runs):,} runs; --rows runs lists all."
        return energy_tables.runs("Runs", sorted(largest, key=lambda run: run.start), [note])

    def _page(self) -> str:
        from sns_models.power.energy_page import energy_page  # Matplotlib is slow to import

        totals = energy_tables.totals(self.totals(), self._rest)
        notes = ["The appliances' figures are a model's estimates.", *self._remarks()]
        title = f"Where the energy went: {self._title}"
        return energy_page(title, notes, totals, self._house, self.days, self.runs)

    def _picture(self, suffix: str) -> bytes:
        from sns_models.power.figures import draw_series  # Matplotlib is slow to import

        figure = draw_series(self.time, self.aggregate, self.power, self.status, self._title)
        return html.picture(figure, suffix[1:])

    def _table(self, suffix: str) -> bytes:
        as_text, buffer = suffix == ".csv", io.BytesIO()
        if self.rows == "samples":
            table = self._table_of_samples(rounded=as_text)
            decimals, moments = 1, "%Y-%m-%dT%H:%M:%SZ"
        else:
            table = self._table_of_days() if self.rows == "days" else self._table_of_runs()
            decimals, moments = 6, "%Y-%m-%dT%H:%M:%S%:z"
        if as_text:
            table.write_csv(buffer, datetime_format=moments, float_precision=decimals)
        else:
            table.write_parquet(buffer)
        return buffer.getvalue()

    def _table_of_samples(self, *, rounded: bool) -> "pl.DataFrame":
        import polars as pl  # it is slow to import

        aggregate: FloatArray = self.aggregate
        power: FloatArray = np.array(list(self.power.values()))
        if rounded:
            aggregate, power = _in_tenths(aggregate, power)
        columns = [
            pl.Series("time", self.time.astype("datetime64[ms]")).dt.replace_time_zone("UTC"),
            pl.Series("aggregate", aggregate).fill_nan(None),
        ]
        for (name, status), watts in zip(self.status.items(), power, strict=True):
            columns.append(pl.Series(f"{name}_power", watts).fill_nan(None))
            columns.append(pl.Series(f"{name}_status", status).fill_nan(None).cast(pl.Int8))
        return pl.DataFrame(columns)

    def _table_of_days(self) -> "pl.DataFrame":
        import polars as pl  # it is slow to import

        days = self.days
        columns = [
            pl.Series("date", [day.date for day in days]),
            pl.Series("hours", [day.hours for day in days]),
            pl.Series("complete", [day.complete for day in days]),
        ]
        for name in (*self.power, self._rest):
            columns.append(pl.Series(f"{name}_kwh", [d.kwh.get(name) for d in days], pl.Float64))
        # These two names do not end in _kwh, so no appliance's column can have the same name.
        columns.append(pl.Series("kwh_total", [day.total_kwh for day in days], pl.Float64))
        columns.append(pl.Series("kwh_exported", [day.exported_kwh for day in days], pl.Float64))
        return pl.DataFrame(columns)

    def _table_of_runs(self) -> "pl.DataFrame":
        import polars as pl  # it is slow to import

        runs = self.runs

        def moments(name: str) -> pl.Series:
            seconds = pl.Series(name, [int(getattr(r, name).timestamp()) for r in runs], pl.Int64)
            utc = (seconds * 1000).cast(pl.Datetime("ms", "UTC"))
            return utc.dt.convert_time_zone(self.timezone or "UTC")

        return pl.DataFrame(
            [
                pl.Series("appliance", [run.appliance for run in runs], pl.String),
                moments("start"),
                moments("end"),
                pl.Series("minutes", [run.minutes for run in runs], pl.Float64),
                pl.Series("kwh", [run.kwh for run in runs], pl.Float64),
                pl.Series("complete", [run.complete for run in runs], pl.Boolean),
            ]
        )


def _in_tenths(aggregate: FloatArray, power: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Round watts to one decimal, but down where the appliances would then exceed the aggregate."""
    limit, tenths = np.rint(aggregate * np.float64(10)), power * np.float64(10)
    nearest = np.rint(tenths)
    return limit / 10, np.where(nearest.sum(axis=0) < limit, nearest, np.floor(tenths)) / 10
