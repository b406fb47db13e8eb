"""Any bytes, or any damage to a sound file, give a result or an error that names the file."""

import gzip
import io
import json
import pickle
import zipfile
from collections import Counter
from contextlib import suppress

import h5py
import numpy as np
import pytest
import soundfile
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sns_fast
from sns_fast.base.files import File
from sns_fast.power.config import ImportConfig
from sns_fast.power.sources import find_houses
from sns_fast.recordings.blocks import read_blocks
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.mixtures import open_mixtures
from sns_fast.recordings.recognize import open_source
from sns_fast.recordings.source import Dropped
from sns_fast.settings.config import load_config
from sns_fast.toolkit import load_settings
from tests.support.plaid import meta

PIECES = [
    *(bytes([byte]) for byte in b"\0\n\r\t ,;|\"'\\/.:-+=[]{}#eET019\xff"),
    *(
        text.encode()
        for text in ("\ufeff", "风", "٣", "²", "\u2028", "nan", "inf", "1e999", "null")
    ),
    *(b"9" * 30, b"9" * 5000, b"[" * 2000, b" " * 5000, b"time", b"label", b"../", b"C:\\"),
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 2**16),
        st.sampled_from([0, 0, 1, 1, 2, 5, 20, 2**16]),
        st.sampled_from(PIECES) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=4,
)


def edited(data, edits):
    for at, length, piece in edits:
        at %= len(data) + 1
        data = data[:at] + piece + data[at + length :]
    return data


def recordings(path):
    for entry in open_source(path if path.suffix == ".zip" else path.parent).entries:
        with suppress(Dropped, OSError):  # normalisation drops these, under the entry's name
            entry.read()


def waveform(path):
    source = WaveformFile(File(path), 4000)
    for read in (source, lambda: list(read_blocks(source))):
        with suppress(Dropped):
            read()


def power(path):
    for house in find_houses(path.parent, ImportConfig(timezone="Europe/London")):
        meters = house.open()
        for meter in meters.mains + meters.appliances:
            meter.read().tidied(Counter()).period()


def written(write):
    write(out := io.BytesIO())
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return out.getvalue()


def nilmtk(path):
    with h5py.File(path.parent / "a.h5", "w") as file:
        file.create_group("building1").attrs["metadata"] = np.void(path.read_bytes() or b" ")
    power(path)


ROWS = b"0.5,1\n" * 3
TABLE = b"time,aggregate,fan (kW)\n2023-10-29 01:30:00,100.5,1\n2023-10-29 01:30:00,90,\n"
PLAID = {
    "meta.json": json.dumps([{"id": 1, "meta": meta(length="0s")}]).encode(),
    "2014/1.csv": ROWS,
}
MIXTURE = meta() | {"appliances": [{"type": "Fan", "on": "[1]", "off": "[2]"}]}
COOLL = {
    "appliances_and_action_delays.txt": b"1: Drill_1_0ms\n",
    "scaleFactors.txt": b"10.5 400\n",
    "scenarioV1_1.flac": b"",
    "scenarioC1_1.flac": b"",
}
CHANNELS = {
    "house_1/labels.dat": b"1 aggregate\n2 fridge\n",
    "house_1/channel_1.dat": b"1400000000 100.5\n1400000006 90\n",
    "metadata/building1.yaml": b"appliances:\n- {meters: [2], on_power_threshold: 5}\n",
}
BUILDING = {"elec_meters": {1: {"site_meter": True}}, "appliances": [{"type": "a", "meters": [1]}]}


def first(name, files):
    return {name: files[name]} | files


# The first file of each is the one that is damaged, and that its reader is given.
CASES = {
    "manifest": (
        recordings,
        {
            "manifest.csv": b'file,label,rate,channels\nA.csv,"a",4e3,iv\nC:\\b\\a.csv,b,1.5,',
            "a.csv": ROWS,
        },
    ),
    "waveform": (waveform, {"a.csv": b"t,v,i\nms,V,mA\n0,1.5,2\n1,2.5,3\n2,3.5,4\n"}),
    "semicolon waveform": (waveform, {"a.csv": b"1,5;2\r\n2,5;3\r\n3,5;4\r\n"}),
    "spaced waveform": (waveform, {"a.csv": b"# v i\n 1.5  2\n 2.5  3\n"}),
    "npy": (waveform, {"a.npy": written(lambda out: np.save(out, np.ones((2, 3))))}),
    "wav": (
        waveform,
        {"a.wav": written(lambda out: soundfile.write(out, np.eye(2), 4000, format="WAV"))},
    ),
    "plaid": (recordings, PLAID),
    "archive": (recordings, {"a.zip": zipped(PLAID)}),
    "mixtures": (
        lambda path: open_mixtures(path.parent),
        {"metadata_aggregated.json": json.dumps({1: MIXTURE}).encode(), "aggregated/1.csv": ROWS},
    ),
    "cooll": (recordings, COOLL),
    "cooll scales": (recordings, first("scaleFactors.txt", COOLL)),
    "table": (power, {"a.csv": TABLE}),
    "semicolon table": (power, {"a.csv": b"Date;Time;Total\n13.3.24;1:00 PM;1,5\n14.3.24;24:00;2"}),
    "unix table": (power, {"a.csv": b",unix,mains\n0,1400000000,1\n1,1400000060,2\n"}),
    "packed table": (power, {"a.csv.gz": gzip.compress(TABLE, mtime=0)}),
    "labels": (power, CHANNELS),
    "channel": (power, first("house_1/channel_1.dat", CHANNELS)),
    "building": (
        lambda path: power(path.parent),
        first("metadata/building1.yaml", CHANNELS),
    ),
    "nilmtk": (nilmtk, {"metadata": pickle.dumps(BUILDING, 0)}),
    "config": (
        load_config,
        {"a.toml": b'preset = "paper"\n[mix]\nwindow = 2.0\nloads = [1]\n[normalize]\nrate = 4e3'},
    ),
    "power config": (
        lambda path: load_settings(ImportConfig, path),
        {"a.toml": b'start = "13/3/2024 1:00"\nend = 2024-04-01\ntimezone = "Asia/Tokyo"'},
    ),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")  # NumPy's would reach the user's terminal
@pytest.mark.parametrize("case", CASES)
@settings(max_examples=30)
@given(edits=EDITS | st.binary(max_size=200).map(lambda data: [(0, 2**16, data)]))
@example(edits=[])
@example(edits=[(0, 2**16, b"")])
@example(edits=[(0, 2**16, b"[" * 2000)])
@example(edits=[(0, 2**16, b'time,v,i\n0,1,2\n1,2,"')])  # cut as a quote opens
@example(edits=[(0, 1, b"\x96" + b"\x7f" * 8)])  # a pickle that states exabytes
def test_a_damaged_file_is_read_or_named(tmp_path, case, edits):
    read, files = CASES[case]
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    path = tmp_path / next(iter(files))
    path.write_bytes(edited(path.read_bytes(), edits))
    message = None
    try:
        read(path)
    except sns_fast.SnsError as error:
        message = str(error)
    assert message is None or (edits and message.startswith(str(tmp_path)))
