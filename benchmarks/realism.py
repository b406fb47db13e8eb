"""The `default` preset's realistic mixtures beside plain ones of the same labels."""

import statistics

import sns_fast
from benchmarks.common import Row, real_library, scratch, seconds_to_disk, sized

EXAMPLES = sized(50_000, 200)
ROUNDS = sized(5, 1)
RAW_BYTES = 80_000  # of an example, as float32
UNVARIED = {"grids": False, "variety": 0}
PLAIN = UNVARIED | {"sustain": False, "empty": 0, "further_devices": 0}
BASELINES = {"with no load varied": UNVARIED, "with loads as recorded": PLAIN}


def rows():
    library = real_library()

    def write(mix, examples):
        config = {"split": {"fractions": [1, 0, 0]}, "mix": mix | {"examples": examples}}
        with scratch() as folder:
            return seconds_to_disk(
                lambda out: sns_fast.generate(out, library, config=config), folder / "out"
            )

    write({}, 10)
    mixes = {"default": {}} | BASELINES
    runs = {name: [] for name in mixes}
    for _ in range(ROUNDS):
        for name, mix in mixes.items():
            runs[name].append(write(mix, EXAMPLES))
    rates = {name: EXAMPLES / statistics.median(t for t, _ in run) for name, run in runs.items()}
    sizes = {name: run[0][1] / EXAMPLES / RAW_BYTES for name, run in runs.items()}
    for name in BASELINES:
        share = rates["default"] / rates[name]
        yield Row(
            "`generate`, with the `default` mixtures",
            f"{rates['default']:,.0f}/s at {sizes['default']:.0%} of raw size",
            f"Ours, {name}: {rates[name]:,.0f}/s at {sizes[name]:.0%} (**{share:.0%}**)",
        )
