"""The `default` preset's realistic mixtures beside plain ones of the same labels."""

import statistics

import sns_fast
from benchmarks.common import Row, real_library, scratch, seconds_to_disk

EXAMPLES = 100_000
ROUNDS = 7
PLAIN = {"sustain": False, "gain": [1, 1], "empty": 0, "further_devices": 0}


def rows():
    library = real_library()

    def write(mix, examples):
        config = {"split": {"fractions": [1, 0, 0]}, "mix": mix | {"examples": examples}}
        with scratch() as folder:
            return seconds_to_disk(
                lambda out: sns_fast.generate(out, library, config=config), folder / "out"
            )

    write({}, 10)
    rounds = [[write(mix, EXAMPLES) for mix in ({}, PLAIN)] for _ in range(ROUNDS)]
    runs = list(zip(*rounds, strict=True))
    ours, plain = (EXAMPLES / statistics.median(seconds for seconds, _ in run) for run in runs)
    sizes = [run[0][1] / EXAMPLES / 80_000 for run in runs]
    yield Row(
        "`generate`, the `default` mixtures",
        f"{ours:,.0f}/s at {sizes[0]:.0%} of raw size",
        f"Ours, with loads as recorded: {plain:,.0f}/s at {sizes[1]:.0%} (**{ours / plain:.0%}**)",
    )
