"""Household power: imports at the size of UK-DALE's house 1, thresholds, and remixing."""

import shutil

import numpy as np
import pandas as pd
import polars as pl
import torch
from sklearn.cluster import KMeans

import sns_fast
from benchmarks.common import DATA, Row, beaten, race, run_command, scratch, seconds, sized
from sns_models.config import load_run_config
from sns_models.power.task import PowerTask

ROWS = sized(22_000_000, 20_000)
CHANNELS = 20
POINTS = sized(2_000_000, 20_000)
BATCHES = sized(1000, 5)
ENTITIES, STATES = 10, sized(500_000, 2000)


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


def read_with_pandas(path):
    types = {"time": "int64", "watts": "float32"}
    table = pd.read_csv(path, sep=" ", names=list(types), dtype=types, na_filter=False)
    times = table["time"].to_numpy().view("datetime64[s]")
    return table["watts"].set_axis(pd.DatetimeIndex(times, copy=False))


def usual_pandas(path):
    """The mean of each minute's readings, however long each of them lasted."""
    return read_with_pandas(path).resample("60s").mean()


def time_weighted_pandas(path):
    """Each reading counts for as long as it lasted, as it does in ours."""
    return read_with_pandas(path).resample("1s").ffill(limit=299).resample("60s").mean()


def rows():
    with scratch() as folder:
        sns_fast.import_power(DATA / "ukdale", folder / "real")
        real = sns_fast.open_households(folder / "real")["house_2"]
        watts = real.aggregate[np.isfinite(real.aggregate)]
        yield from import_rows(folder, watts)
        yield history_row(folder, watts)
        yield from threshold_rows(real)
        yield remixing_row(folder / "real")


def import_rows(folder, watts):
    house, out = folder / "house_1", folder / "out"
    write_house(house, watts)
    (house / "labels.dat").write_text("1 aggregate\n")
    channel = house / "channel_1.dat"

    def ours():
        shutil.rmtree(out, ignore_errors=True)
        sns_fast.import_power(house, out)

    importing, usual, parsing = race(
        {
            "ours": ours,
            "usual": lambda: usual_pandas(channel),
            "parsing": lambda: pl.read_csv(channel, separator=" ", has_header=False),
        },
        rounds=3,
    ).values()
    weighted = seconds(lambda: time_weighted_pandas(channel))
    _, peak = run_command("sns-fast", "power", "import", house, "--out", folder / "again")
    baselines = {"pandas, with a plain mean": usual, "pandas, weighted by time": weighted}
    for name, took in baselines.items():
        yield Row(
            f"`import_power`, a channel of {ROWS:,} rows",
            f"{importing:.2f} s, {peak / 1e6:,.0f} MB",
            beaten(name, f"{took:.2f} s", took / importing),
            f"polars alone parses them in {parsing:.2f} s",
        )

    (house / "labels.dat").write_text("".join(f"{n} load_{n}\n" for n in range(1, CHANNELS + 1)))
    counting = run_command("sns-fast", "power", "concurrency", house)
    yield Row(
        f"`power concurrency`, {CHANNELS} channels of that size",
        str(counting),
        limit=f"Parsing takes {CHANNELS * parsing:.0f} s",
    )


def write_history(path, watts):
    """Home Assistant's long table: real watts repeated, every 5 to 15 s, and now and then lost."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for number in range(ENTITIES):
            ticks = 1_700_000_000_000 + rng.integers(5000, 15_000, STATES).cumsum()
            states = pl.Series(np.resize(np.roll(watts, 1000 * number), STATES).round(1))
            lost = np.unique(rng.integers(0, STATES, 20))
            columns = {
                "entity_id": f"sensor.plug_{number}_power",
                "state": states.cast(pl.String).scatter(lost, "unavailable"),
                "last_changed": pl.Series(ticks).cast(pl.Datetime("ms")).dt.strftime("%FT%T%.3fZ"),
            }
            pl.DataFrame(columns).write_csv(file, include_header=number == 0)


def history_with_pandas(path):
    table = pd.read_csv(path, na_values="unavailable", dtype={"entity_id": "category"})
    table.index = pd.to_datetime(table.pop("last_changed"), format="ISO8601")
    return table.groupby("entity_id", observed=True)["state"].resample("60s").mean().unstack(0)


def history_row(folder, watts):
    path, out = folder / "history.csv", folder / "history"
    write_history(path, watts)

    def ours():
        shutil.rmtree(out, ignore_errors=True)
        sns_fast.import_power(path, out, aggregate="sensor.plug_0_power")

    importing, usual = race(
        {"ours": ours, "usual": lambda: history_with_pandas(path)}, rounds=3
    ).values()
    return Row(
        f"`import_power`, a long table of {ENTITIES * STATES:,} rows",
        f"{importing:.2f} s",
        beaten("pandas, with a plain mean", f"{usual:.2f} s", usual / importing),
    )


def threshold_rows(real):
    known = np.isfinite(real.aggregate)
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
            f"The thresholds `mp` and `vs`, from {POINTS:,} readings of a `{name}`",
            f"{1e3 * ours:.1f} ms",
            beaten("scikit-learn", f"{1e3 * theirs:.0f} ms", theirs / ours),
            f"Sorting takes {1e3 * sorting:.1f} ms",
        )


def remixing_row(store):
    """Whole batches as the trainer asks for them, against the same with no window remixed."""
    config = load_run_config("tcn", preset="ukdale")
    plain = load_run_config("tcn", preset="ukdale", data={"remix": 0})
    size, device = config.training.batch_size, torch.device("cpu")

    def batches_of(task):
        rng = np.random.default_rng(0)
        batches = [rng.choice(task.examples, size, replace=False) for _ in range(BATCHES)]

        def make():
            for epoch, batch in enumerate(batches):
                task.batch(batch, epoch, device)

        return make

    remixing, cutting = race(
        {
            "remixed": batches_of(PowerTask(store, config)),
            "plain": batches_of(PowerTask(store, plain)),
        }
    ).values()
    return Row(
        f"Remixed batches of {size} for `tcn`, on one core",
        f"{BATCHES * size / remixing:,.0f} windows/s",
        limit=f"With none remixed, {BATCHES * size / cutting:,.0f} windows/s",
    )
