"""Household power at the size of UK-DALE's house 1, on simulated readings."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
from sklearn.cluster import KMeans

import sns_fast
from benchmarks.common import DATA, Row, beaten, race, run_command, scratch, seconds

ROWS = 22_000_000
CHANNELS = 50
POINTS = 2_000_000


def write_house(folder, watts):
    """Real watts repeated, at about 6 s with jitter and gaps. All channels are one file."""
    rng = np.random.default_rng(0)
    steps = rng.choice([6, 7, 5, 12, 4000], ROWS, p=[0.9, 0.06, 0.03, 0.00999, 0.00001])
    table = pl.DataFrame(
        {"time": 1_352_500_000 + steps.cumsum(), "watts": np.resize(watts, ROWS).astype(int)}
    )
    folder.mkdir()
    table.write_csv(folder / "channel_1.dat", separator=" ", include_header=False)
    for number in range(2, CHANNELS + 1):
        (folder / f"channel_{number}.dat").hardlink_to(folder / "channel_1.dat")


def with_pandas(path):
    raw = pd.read_csv(path, sep=" ", header=None, index_col=0, dtype={1: "float32"})[1]
    raw.index = pd.to_datetime(raw.index, unit="s")
    return raw.resample("1s").mean().ffill(limit=299).resample("60s").mean()


def rows():
    with scratch() as folder:
        sns_fast.import_power(DATA / "ukdale", folder / "real", houses=[2])
        real = sns_fast.open_households(folder / "real")["house_2"]
        known = np.isfinite(real.aggregate)
        house, out = folder / "house_1", folder / "out"
        write_house(house, real.aggregate[known])
        (house / "labels.dat").write_text("1 aggregate\n")

        def ours():
            shutil.rmtree(out, ignore_errors=True)
            sns_fast.import_power(house, out)

        def parse():
            pl.read_csv(house / "channel_1.dat", separator=" ", has_header=False)

        importing, parsing = race({"ours": ours, "parsing": parse}, rounds=3).values()
        plain = seconds(lambda: with_pandas(house / "channel_1.dat"))
        _, peak = run_command("sns-fast", "power", "import", house, "--out", folder / "again")
        (house / "labels.dat").write_text(
            "".join(f"{n} load_{n}\n" for n in range(1, CHANNELS + 1))
        )
        counting = run_command("sns-fast", "power", "concurrency", house)

    yield Row(
        f"`import_power`, {ROWS:,} rows",
        f"{importing:.2f} s, {peak / 1e6:,.0f} MB",
        beaten("pandas", f"{plain:.1f} s", plain / importing),
        f"polars alone parses them in {parsing:.2f} s",
    )
    yield Row(
        f"`power concurrency`, {CHANNELS} such channels",
        str(counting),
        limit=f"Parsing takes {CHANNELS * parsing:.0f} s",
    )
    for name in ("fridge", "washing_machine"):
        power = np.resize(real.power[name][known], POINTS)
        ours, theirs, sorting = race(
            {
                "ours": lambda power=power: sns_fast.two_means(power).variance_sensitive(),
                "theirs": lambda power=power: KMeans(2, random_state=0).fit(power[:, None]),
                "sorting": lambda power=power: np.sort(power),
            }
        ).values()
        yield Row(
            f"MP and VS, {POINTS:,} points of a `{name}`",
            f"{1e3 * ours:.1f} ms",
            beaten("scikit-learn", f"{1e3 * theirs:.0f} ms", theirs / ours),
            f"Sorting takes {1e3 * sorting:.1f} ms",
        )
