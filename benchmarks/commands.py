"""Whole commands with their start-up and peak memory, and planning."""

import shutil

import sns_fast
from benchmarks.common import DATA, REAL, race, real_library, run_command, scratch, show


def main():
    def plan_all():
        dataset = sns_fast.plan(real_library(), preset="paper")
        return sum(len(split.recipes()) for split in dataset.values())

    rows = [
        [
            f"`plan` and all {plan_all():,} recipes of the paper preset",
            f"{race({0: plan_all})[0]:.2f}",
            "",
        ]
    ]
    sources = [part for path in REAL for part in ("--source", path)]
    with scratch() as folder:
        out = folder / "out.zarr"
        real = ["generate", out, *sources, "--preset", "paper"]
        for title, arguments in {
            "--help": ["--help"],
            "normalize PLAID": ["normalize", DATA / "plaid", "--out", out],
            "generate` (simulated, 12,000 examples)`": ["generate", out],
            "generate REAL --examples 50000": [*real, "--examples", 50_000],
            "generate REAL --examples 500000": [*real, "--examples", 500_000],
            "generate REAL": real,
            "info` of that`": ["info", out],
            "verify` of that`": ["verify", out],
            "plot` of that`": ["plot", out, "--out", folder / "plot.png"],
        }.items():
            runs = []
            for _ in range(3):
                if arguments[0] in ("generate", "normalize"):
                    shutil.rmtree(out, ignore_errors=True)
                runs.append(run_command(*arguments))
            time, peak = sorted(runs)[1]
            rows.append(
                [f"`sns-fast {title}`".replace("``", ""), f"{time:.2f}", f"{peak / 1e6:,.0f}"]
            )
    show("Commands, median of 3", ["Command", "Seconds", "Peak memory, MB"], rows)
