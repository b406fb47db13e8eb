"""Small stores of household power, made from arrays."""

import numpy as np
import polars as pl

import sns_fast


def store_of(folder, unit=None, **houses):
    """A store at one minute, from each house's columns of watts."""
    for name, columns in houses.items():
        size = len(columns["aggregate"])
        pl.DataFrame({"time": 1_400_000_040 + 60 * np.arange(size), **columns}).write_parquet(
            folder / f"{name}.parquet"
        )
    sns_fast.import_power(sorted(folder.glob("*.parquet")), folder / "store", unit=unit)
    return folder / "store"
