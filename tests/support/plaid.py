"""Files and metadata in the layout of PLAID."""

import json

import numpy as np

from tests.support.signals import load


def meta(kind="Fan", *, length="1.20s", house="house1", time="July, 2013", nested=True):
    return {
        **({"appliance": {"type": kind}} if nested else {"type": kind}),
        "header": {"collection_time": time, "sampling_frequency": "30000Hz"},
        "instances": {"length": length},
        "location": house,
    }


def write_plaid(path, amps=2.0, seconds=1.2):
    voltage, current = load(amps=amps, lag=0, volts=120, rate=30_000, frequency=60, seconds=seconds)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack([current, voltage]), "%.2f", ",")


def write_list(path, metas):
    path.write_text(json.dumps([{"id": str(number), "meta": m} for number, m in metas.items()]))
