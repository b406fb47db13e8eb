"""Past a limit, a command refuses at once, in far less memory than obeying would take."""

import gzip
import json
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

from tests.support.plaid import meta
from tests.support.signals import write_audio

GIB = 2**30
# One process serves all the commands, since starting it takes longer than they do.
CAPPED = f"""
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_DATA, ({GIB}, {GIB}))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from click.testing import CliRunner
from sns_cli.main import main
from sns_fast import generate, import_power

for command in sys.argv[1:]:
    began = time.process_time()
    result = CliRunner().invoke(main, command.split())
    said = result.output or repr(result.exception)
    print(json.dumps([result.exit_code, said, time.process_time() - began]), flush=True)
"""
REFUSALS = {
    "normalize long.npy.csv --out o": "long.npy: past the limit of 268,435,456 samples",
    "normalize long.flac.csv --out o": "long.flac: past the limit of 268,435,456 samples",
    "normalize large.csv.csv --out o": "large.csv: larger than the limit of 2 GiB",
    "normalize large.zip --out o": "1.csv: larger than the limit of 2 GiB",
    "normalize large.csv --out o": "large.csv: larger than the limit of 64 MiB",
    "normalize labels.csv --out o": "labels.csv: 4,097 labels are past the limit of 4,096",
    "generate o --config large.csv": "large.csv: larger than the limit of 64 MiB",
    "generate o --config window.toml": "past the limit of 16,777,216 samples",
    "generate o --config loads.toml": "less than or equal to 64",
    "generate o --config examples.toml": "less than or equal to 1000000000000",
    "power import large.csv --out o": "large.csv: larger than the limit of 2 GiB",
    "power import large.csv.gz --out o": "large.csv.gz: larger than the limit of 2 GiB",
    "power import large.csv.zip --out o": "large.csv.zip: larger than the limit of 2 GiB",
    "power import wide.csv --out o": "wide.csv: 4,097 columns are past the limit of 4,096",
    "power import tall.csv.gz --out o": "cells are past the limit of 2,147,483,648",
    "power import decades.csv --period 1 --out o": "past the limit of 268,435,456 bins",
}


def state_a_large_member(archive, **others):
    """Only the directory is changed, because the size is judged before any of it is read."""
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("2014/1.csv", "1,2\n")
        packed.filelist[0].file_size = 2 * GIB + 1
        for name, text in others.items():
            packed.writestr(f"{name}.json", text)


def write_inputs(folder):
    np.lib.format.open_memmap(folder / "long.npy", "w+", "i1", (2, 2**28 + 1))
    write_audio(flac := folder / "long.flac", np.zeros((2, 100)))
    data = flac.read_bytes()
    flac.write_bytes(data[:22] + struct.pack(">I", 2**28 + 1) + data[26:])  # its stated length
    (folder / "large.csv").touch()
    os.truncate(folder / "large.csv", 2 * GIB + 1)
    for name in ("long.npy", "long.flac", "large.csv"):
        (folder / f"{name}.csv").write_text(f"file,label,sample_rate\n{name},fan,4000")
    rows = "".join(f"long.flac,fan {n}\n" for n in range(4097))
    (folder / "labels.csv").write_text(f"file,label\n{rows}")
    state_a_large_member(folder / "large.zip", meta=json.dumps([{"id": 1, "meta": meta()}]))
    state_a_large_member(folder / "large.csv.zip")
    (folder / "large.csv.gz").write_bytes(gzip.compress(bytes(2**22)) * 513)
    for name, value in (("window", 4194.32), ("loads", [65]), ("examples", 10**12 + 1)):
        (folder / f"{name}.toml").write_text(f"[mix]\n{name} = {value}")
    header = "time" + ",fan" * 4095
    (folder / "wide.csv").write_text(f"{header},fan\n2024-01-01")
    (folder / "tall.csv.gz").write_bytes(
        gzip.compress(f"{header}\n".encode() + b"2024-01-01\n" * 2**19)
    )
    pl.DataFrame({"time": [10**9, 10**9 + 2**28], "aggregate": 1}).write_csv(folder / "decades.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies the cap to mapped memory")
def test_every_limit_is_refused_quickly_under_a_cap(tmp_path):
    write_inputs(tmp_path)
    # Each thread's stack and buffers count against the cap.
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *REFUSALS],
        cwd=tmp_path,
        env=os.environ | threads,
        capture_output=True,
        text=True,
        timeout=140,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    outcomes = map(json.loads, run.stdout.splitlines())
    for (command, cause), (status, said, seconds) in zip(REFUSALS.items(), outcomes, strict=True):
        assert (status, cause in said) == (1, True), f"{command}: {said}"
        # gzip states no size, so 2 GiB must be inflated to find it out.
        assert seconds < (30 if "large.csv.gz" in command else 5), command
    assert not (tmp_path / "o").exists()
