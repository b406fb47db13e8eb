"""Fill the cache with the kernels that most tests use."""

import tempfile
from pathlib import Path

import sns_fast
from tests.support.signals import SMALL, small_library

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store.zarr"
        sns_fast.generate(store, small_library(), config=SMALL)
        sns_fast.verify(store)
        sns_fast.open_dataset(store)["train"][:2]
        sns_fast.import_power("simulated", Path(folder) / "power.zarr", config={"days": 1})
