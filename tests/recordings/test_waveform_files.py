"""A waveform file gives its volts and amperes, or is refused with its true cause."""

import io
import json
import zipfile

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.base import nested
from sns_fast.base.files import File
from sns_fast.recordings import decode
from sns_fast.recordings.blocks import read_blocks
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.recognize import open_source
from sns_fast.recordings.source import Dropped
from tests.support.plaid import meta, write_plaid
from tests.support.saving import table
from tests.support.signals import load, watts

VOLTAGE, CURRENT = (channel.round(3) for channel in load(rate=2000, seconds=1.2))
TIME = np.arange(len(VOLTAGE)) / 2000
WATTS = 230 * 2 * np.cos(0.5)


def read_text(tmp_path, text, rate=2000):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    return WaveformFile(File(tmp_path / "a.csv"), rate)()


@pytest.mark.parametrize(
    ("voltage", "current", "volts", "amperes"),
    [
        ("Voltage (V)", "Current (A) probe 100 mV/A", 1, 1),
        ("Voltage US (V)", "Current (A)", 1, 1),
        ("Voltage US", "Current NS", 1, 1),
        ("Voltage 5 kV probe", "Current 500 mA range", 1, 1),
        ("Voltage (10mV/V) [V]", "Current (10mV/A)", 1, 1),
        ("Voltage 500mV/div", "Current mV per A", 1, 1),
        ("Voltage [V] 20 ms", "Current (A) MA filter", 1, 1),
        ("Voltage UA", "Current IA", 1, 1),
        ("UA", "IA", 1, 1),
        ("VoltageA", "Current A", 1, 1),
        ("Voltage at the current probe", "Current from a voltage output", 1, 1),
        ("CH1 (V) 1 kV max", "CH2 (A, 100 mV/A)", 1, 1),
        ("U/kV", "I/mA", 1e3, 1e-3),
        ("Voltage (kV) US", "Current (mA) probe 1 V/A", 1e3, 1e-3),
        ("voltage_mv", "current_ma", 1e-3, 1e-3),
        ("Voltage in millivolts", "Current in milliamps", 1e-3, 1e-3),
        ("Voltage kV L1", "mA current", 1e3, 1e-3),
        ("Voltage 1 V", "Current 2 mA", 1, 1e-3),
        ("VOLTAGE (V RMS)", "CURRENT (MA RMS)", 1, 1e-3),
        ("Voltage_A_kV", "Current_A_mA", 1e3, 1e-3),
        ("MAINS VOLTAGE KV", "Load current MA", 1e3, 1e-3),
        ("Voltage kV filtered", "Current clamp mV", 1e3, 1e-3),
        ("Voltage (k V)", "Current in milli-amps", 1e3, 1e-3),
        ("VoltagekV", "CurrentmA", 1e3, 1e-3),
        ("Voltage (phase A)", "Current (phase A) [µA]", 1, 1e-6),
    ],
)
def test_only_a_columns_own_unit_scales_it(tmp_path, voltage, current, volts, amperes):
    header = f"{current};{voltage}" if "CH1" not in voltage else f"{voltage};{current}"
    columns = [CURRENT / amperes, VOLTAGE / volts][:: -1 if "CH1" in voltage else 1]
    waveform = read_text(tmp_path, table(*columns, header=header, separator=";", number="%.9e"))
    assert waveform.voltage == pytest.approx(VOLTAGE, rel=1e-5)
    assert waveform.current == pytest.approx(CURRENT, rel=1e-5)


@pytest.mark.parametrize(
    "current",
    [
        *("Current (A) [mA]", "Current (10 mA)", "Current MA filtered", "Current (A)\nV,mA"),
        *("Current mA probe", "Current from mV clamp", "Current resolution mA", "Current ±4 mA"),
        *("Current range 2 mA", "Current in amps not mA", "Current in Boston MA"),
    ],
)
def test_a_unit_that_has_two_readings_is_refused(tmp_path, current):
    with pytest.raises(Dropped, match=r"the unit of the column 'Current.* is unclear"):
        read_text(tmp_path, table(VOLTAGE, CURRENT, header=f"Voltage,{current}"))


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("Time (s) 10 ms/div,v,i", (TIME, VOLTAGE, CURRENT)),
        ("Vertical Units,V,mA\nLabel,,\nTIME,CH1,CH2", (TIME, VOLTAGE, CURRENT * 1000)),
        ("Y_Unit_Label,mA,Volts\nX_Value,Dev1/ai0,Dev1/ai1", (TIME, CURRENT * 1000, VOLTAGE)),
        ("t,Current (mA),Voltage\ns,-,V", (TIME, CURRENT * 1000, VOLTAGE)),
        ("", (TIME - 0.6, VOLTAGE, CURRENT)),
        ("t,Current,CH2", (TIME, CURRENT, VOLTAGE)),
        ("t,CH1,Power (W),CH2", (TIME, VOLTAGE, VOLTAGE * CURRENT, CURRENT)),
    ],
)
def test_columns_are_told_apart(tmp_path, header, columns):
    waveform = read_text(tmp_path, table(*columns, header=header), None)
    assert waveform.rate == pytest.approx(2000)
    assert np.c_[waveform.voltage, waveform.current] == pytest.approx(np.c_[VOLTAGE, CURRENT])


@pytest.mark.parametrize("first", ["n/a,0.5,320", "0,---,---\n0,OL,320", ",0.5,320", "nan,0.5,320"])
@pytest.mark.parametrize("header", ["t,Current (mA),Voltage", "t,CH1,CH2\ns,mA,V"])
def test_a_damaged_first_sample_does_not_hide_the_header(tmp_path, header, first):
    text = table(TIME, CURRENT * 1000, VOLTAGE, header=f"{header}\n{first}")
    waveform = read_text(tmp_path, text, None)
    assert waveform.rate == pytest.approx(2000)
    assert waveform.current[-len(CURRENT) :] == pytest.approx(CURRENT)


SETTINGS = ["Record Length,2.4e+03", "Sample Interval,5e-04", ",", "Source,CH1", "Yzero,0.0"]
SETTINGS += [","] * len(TIME)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(CURRENT), "one channel; the voltage and the current must be in one file"),
        (table(CURRENT, header="Current (A)"), "one channel;"),
        ("".join(f"10:00:00,{i}\n" for i in CURRENT), "one channel;"),
        (table(TIME, CURRENT), "one channel and its times"),
        (table(TIME * 1000, VOLTAGE, header="Zeit,CH1"), "one channel and its times"),
        (table(TIME, CURRENT, header="time,current"), "one channel and its times"),
        (table(np.arange(len(TIME)), CURRENT, number="%g"), "one channel and its times"),
        (
            "".join(
                f"{s},,{t:.4f},{v},\n" for s, t, v in zip(SETTINGS, TIME, VOLTAGE, strict=False)
            ),
            "one channel and its times",
        ),
        (table(VOLTAGE, VOLTAGE * CURRENT, header="Voltage,Power"), "one channel;"),
        (table(VOLTAGE, CURRENT, CURRENT, header="U,I1,I2"), "2 currents, 'I1' and 'I2'.*_column"),
        (table(VOLTAGE, VOLTAGE, CURRENT, header="Va,Vb,I"), "2 voltages, .*voltage_column"),
        (table(VOLTAGE, CURRENT, CURRENT), "3 channels, and no header"),
        (table(*np.tile([VOLTAGE, CURRENT], 4).T), "a sample takes a row"),
    ],
    ids=range(13),
)
def test_a_table_without_one_voltage_and_one_current_says_what_it_has(tmp_path, text, cause):
    with pytest.raises(Dropped, match=cause):
        read_text(tmp_path, text)


@pytest.mark.parametrize("mark", ".,")
def test_thousands_are_not_read_as_decimals(tmp_path, mark):
    rows = [
        f"{v:.0f};{i * 1000:,.0f}".replace(",", mark) for v, i in zip(VOLTAGE, CURRENT, strict=True)
    ]
    with pytest.raises(Dropped, match="may group thousands"):
        read_text(tmp_path, "\n".join(["U (V);I (mA)", *rows]))


def test_audio_and_arrays_of_one_channel_say_so(tmp_path):
    soundfile.write(tmp_path / "a.wav", CURRENT / 10, 2000)
    np.save(tmp_path / "a.npy", CURRENT)
    for name in ("a.wav", "a.npy"):
        with pytest.raises(Dropped, match="it holds one channel"):
            WaveformFile(File(tmp_path / name), 2000)()


def test_a_manifest_picks_among_several_currents(tmp_path):
    header = "X_Value,Current A,Current B (mA),VoltageA,Comment"
    (tmp_path / "a.csv").write_text(table(TIME, CURRENT, CURRENT * 500, VOLTAGE, header=header))
    (tmp_path / "manifest.csv").write_text(
        "file,label,current_column\na.csv,a,current a\na.csv,b,Current B\na.csv,c,Current C"
    )
    library = sns_fast.normalize(tmp_path)
    assert list(map(watts, library)) == pytest.approx([WATTS, WATTS / 2], rel=1e-3)
    assert "no column is named 'Current C': the file has 'X_Value'" in library.recordings[2].detail


@pytest.mark.parametrize(
    ("rows", "blank"),
    [
        ("a.wav,fan,400,10\nb.wav,fan,400,", "line 3: b.wav has no current_scale"),
        ("a.wav,fan,,\nb.wav,fan,400,10", "line 2: a.wav has no current_scale"),
        ("a.wav,fan,,10", "a.wav has no voltage_scale"),
        ("a.csv,fan,200,\nb.csv,fan,200,10", "a.csv has no current_scale"),
        ("a.csv,fan,1,10\nb.csv,fan,,", "b.csv has no current_scale"),
        ("a.csv,fan,1,-1\nb.csv,fan,1,", "b.csv has no current_scale"),
        ("a.wav,fan,400,10\nb.csv,fan,,", None),
        ("a.csv,fan,1,1\nb.csv,fan,,", None),
    ],
)
def test_a_blank_scale_among_given_ones_is_not_1(tmp_path, rows, blank):
    for name in ("a.wav", "b.wav", "a.csv", "b.csv"):
        (tmp_path / name).touch()
    (tmp_path / "manifest.csv").write_text(f"file,label,voltage_scale,current_scale\n{rows}")
    if blank:
        with pytest.raises(sns_fast.SourceError, match=blank):
            open_source(tmp_path)
    else:
        assert open_source(tmp_path).entries[1].read.current_scale == 1


SAMPLES = np.c_[VOLTAGE / 400, CURRENT / 10]


def audio(form, **options):
    out = io.BytesIO()
    soundfile.write(out, SAMPLES, 2000, format=form, subtype="PCM_16", **options)
    return bytearray(out.getvalue())


def read_both_ways(path, data):
    """The samples and the flag of a cut, which reading whole and in blocks must agree on."""
    path.write_bytes(data)
    source = WaveformFile(File(path))
    whole, blocks = source(), list(read_blocks(source))
    assert np.array_equal(whole.current, np.concatenate([block.current for block in blocks]))
    assert whole.truncated == blocks[-1].truncated
    assert whole.current == pytest.approx(SAMPLES[: len(whole.current), 1], abs=2**-15)
    return len(whole.current), whole.truncated


@pytest.mark.parametrize(
    ("form", "suffix"),
    [
        ("WAV", "wav"),
        ("WAVEX", "wav"),
        ("RF64", "wav"),
        ("RF64", "rf64"),
        ("W64", "wav"),
        ("W64", "w64"),
    ],
)
def test_cut_audio_is_marked_and_whole_audio_is_not(tmp_path, form, suffix):
    data, path = audio(form), tmp_path / f"a.{suffix}"
    assert read_both_ways(path, data) == (len(SAMPLES), False)
    assert read_both_ways(path, data[:-400]) == (len(SAMPLES) - 100, True)


@pytest.mark.parametrize("size", [2**32 - 1, 2**31 - 1, 0x7FFFF000])
def test_a_streamed_wav_file_is_whole(tmp_path, size):
    data = audio("WAV")
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    assert read_both_ways(tmp_path / "a.wav", data) == (len(SAMPLES), False)
    data[40:44] = bytes(4)
    with pytest.raises(Dropped, match="its header says that it is empty"):
        read_both_ways(tmp_path / "a.wav", data)


@pytest.mark.parametrize("block", [600, 1000, 10_000])
def test_a_flac_file_that_states_no_length_is_read_to_its_end(tmp_path, monkeypatch, block):
    monkeypatch.setattr(decode, "_BLOCK_SAMPLES", block)
    data = audio("FLAC")
    data[22:26] = bytes(4)  # the count of samples in STREAMINFO, where 0 means unknown
    assert read_both_ways(tmp_path / "a.flac", data) == (len(SAMPLES), False)
    if block < len(SAMPLES):
        monkeypatch.setattr(decode, "MAX_SAMPLES", 1500)
        with pytest.raises(Dropped, match="past the limit"):
            read_both_ways(tmp_path / "a.flac", data)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture(scope="module")
def plaid_2017(tmp_path_factory):
    """The metadata and the recordings, which take 1, 2 and 3 A in the order of their ids."""
    path, recordings = tmp_path_factory.mktemp("plaid") / "a.csv", {}
    for amps, number in enumerate((1, 1074, 1075), 1):
        write_plaid(path, amps)
        recordings[f"{number}.csv"] = path.read_bytes()
    kinds = {"2014": {1: "Fan", 1074: "Heater"}, "2017": {1075: "Vacuum", 1793: "Laptop"}}
    metadata = {
        f"meta_{year}.json": json.dumps([{"id": str(n), "meta": meta(k)} for n, k in ids.items()])
        for year, ids in kinds.items()
    }
    return metadata, recordings


@pytest.mark.parametrize(
    ("folder", "compression", "given"),
    [
        ("2017/", zipfile.ZIP_DEFLATED, "published.zip"),
        ("2017/", zipfile.ZIP_STORED, ""),
        ("", zipfile.ZIP_DEFLATED, "published.zip"),
        ("2017/", None, "2017.zip"),
        ("CSV/", None, ""),
    ],
)
def test_plaid_2017_as_published(tmp_path, plaid_2017, folder, compression, given):
    metadata, recordings = plaid_2017
    files = metadata | {"2017.zip": zipped({folder + n: data for n, data in recordings.items()})}
    if compression is not None:
        files = {"published.zip": zipped(files, compression)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    library = sns_fast.normalize(tmp_path / given)
    assert library.labels == ["fan", "heater", "vacuum_cleaner"]
    assert list(map(watts, library)) == pytest.approx([120, 240, 360], rel=2e-3)
    assert (library.sources[0].absent, library.sources[0].unlisted) == (1, 0)


def test_a_damaged_archive_in_an_archive_is_named(tmp_path, plaid_2017):
    (tmp_path / "a.zip").write_bytes(zipped(plaid_2017[0] | {"2017.zip": b"no archive"}))
    with pytest.raises(sns_fast.SourceError, match=r"a\.zip/2017\.zip: not a readable zip"):
        open_source(tmp_path / "a.zip")


@given(reads=st.lists(st.tuples(st.integers(0, 60_000), st.integers(0, 9_000)), max_size=8))
def test_a_packed_member_reads_alike_in_any_order(tmp_path, monkeypatch, reads):
    monkeypatch.setattr(nested, "_LEAST_SPACING", 2000)
    monkeypatch.setattr(nested, "_CHUNK_BYTES", 300)
    data = np.random.default_rng(0).bytes(20_000) + bytes(15_000) + b"abc" * 7000
    (tmp_path / "a.zip").write_bytes(zipped({"first": b"other", "member": data}))
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        member = nested.SeekableMember(tmp_path / "a.zip", archive.getinfo("member"))
    for position, size in reads:
        member.seek(position)
        assert member.read(size) == data[position : position + size]
