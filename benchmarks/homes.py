"""Whole homes: their waveform beside `generate`'s, a year of power, and reading them."""

import statistics

import sns_fast
from benchmarks.common import (
    DATA,
    Row,
    real_library,
    run_command,
    scratch,
    seconds,
    seconds_to_disk,
    sized,
)

HOMES = 4
DAY = 86_400
SECONDS = sized(DAY, DAY // 80)  # of each home
EXAMPLES = HOMES * SECONDS // 6  # with validation and test, as many samples as the homes have
ROUNDS = sized(3, 1)
LONG_HOMES = {"month": sized(30, 1), "year": sized(365, 2)}  # their days


def write_schedule(out):
    """UK-DALE's houses, or else the simulated ones."""
    sns_fast.import_power(DATA / "ukdale" if DATA.is_dir() else "simulated", out)
    return out


def waveform_row(library, schedule, folder):
    contenders = {
        "homes": lambda out: sns_fast.generate_homes(
            out, library, schedule=schedule, homes=HOMES, days=SECONDS / DAY
        ),
        "generate": lambda out: sns_fast.generate(out, library, examples=EXAMPLES),
    }
    sns_fast.generate_homes(folder / "warm-homes", library, schedule=schedule, days=0.01)
    sns_fast.generate(folder / "warm-examples", library, examples=10)
    runs = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, write in contenders.items():
            runs[name].append(seconds_to_disk(write, folder / "out"))
    samples = HOMES * SECONDS * library.settings.rate
    ours, theirs = (samples / statistics.median(t for t, _ in runs[name]) for name in contenders)
    return Row(
        f"`homes`, writing the waveform of {HOMES} homes for a day",
        f"{ours / 1e6:,.0f} million samples/s, {runs['homes'][0][1] / HOMES / 1e6:,.0f} MB a day",
        f"`generate`: {theirs / 1e6:,.0f} million samples/s (**{ours / theirs:.0%}**)",
    )


def rows():
    library = real_library()
    with scratch() as folder:
        schedule = write_schedule(folder / "schedule")
        yield waveform_row(library, schedule, folder)

        sns_fast.normalize(library, folder / "library")
        options = ("--source", folder / "library", "--schedule", schedule, "--recipes-only")
        for name, days in LONG_HOMES.items():
            cost = run_command(
                "sns-fast", "homes", folder / name, *options, "--homes", 1, "--days", days
            )
            size = sns_fast.info(folder / name).bytes
            job = f"`homes --recipes-only`, writing a {name} of one home, start-up included"
            yield Row(job, f"{cost}; a store of {size / 1e6:,.0f} MB")

        home = sns_fast.open_homes(folder / "year")["home_1"]
        start = home.seconds - SECONDS
        home.current(0, 1)
        took = seconds(lambda: sum(len(piece.current) for piece in home.pieces(start=start)))
        yield Row(
            "`Home.pieces`, rendering the last day of such a year on one core",
            f"{SECONDS / took:,.0f} times real time",
        )
