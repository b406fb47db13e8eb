"""The `default` preset's realistic mixtures beside plain ones of the same labels."""

import statistics

import sns_fast
from benchmarks.common import real_library, scratch, seconds_to_disk, show

EXAMPLES = 100_000
ROUNDS = 7
MIXES = {
    "Plain: as recorded, one device of a label": {
        "sustain": False,
        "gain": [1, 1],
        "empty": 0,
        "further_devices": 0,
    },
    "`default`": {},
}


def main():
    library = real_library()

    def write(mix, examples):
        config = {"split": {"fractions": [1, 0, 0]}, "mix": mix | {"examples": examples}}
        with scratch() as folder:
            return seconds_to_disk(
                lambda out: sns_fast.generate(out, library, config=config), folder / "out"
            )

    write({}, 10)
    rounds = [[write(mix, EXAMPLES) for mix in MIXES.values()] for _ in range(ROUNDS)]
    runs = list(zip(*rounds, strict=True))
    rates = [EXAMPLES / statistics.median(seconds for seconds, _ in run) for run in runs]
    show(
        f"Generating {EXAMPLES:,} examples with 1 to 10 labels, the median of {ROUNDS}",
        ["Mixtures", "Examples/s", "Of the plain rate", "Size"],
        [
            [name, f"{rate:,.0f}", f"{rate / rates[0]:.0%}", f"{run[0][1] / EXAMPLES / 80_000:.0%}"]
            for name, rate, run in zip(MIXES, rates, runs, strict=True)
        ],
    )
