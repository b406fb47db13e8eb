"""Files as people save them give the clean file's result, or a message that says what to do."""

import bz2
import csv
import gzip
import lzma
import zipfile
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sns_fast
from sns_fast.base.files import File
from sns_fast.base.labels import LabelNames
from sns_fast.power.config import ImportConfig
from sns_fast.power.sources import find_houses
from sns_fast.recordings import blocks
from sns_fast.recordings.decode import WaveformFile
from sns_fast.recordings.recognize import open_source
from sns_fast.recordings.source import Dropped
from sns_fast.settings.config import load_config
from sns_fast.toolkit import load_settings
from sns_models.config import load_run_config
from tests.support.plaid import meta, write_plaid
from tests.support.saving import ALONE, COMBINED, Style
from tests.support.signals import load


def in_every_style(test):
    """Each variation alone, and then many at once."""
    for style in ALONE:
        test = example(style=style)(test)
    return settings(max_examples=60)(given(style=COMBINED)(test))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def listed(folder, manifest, name="manifest.csv"):
    write(folder / name, manifest)
    return [
        (e.name, LabelNames({})(e.label), e.device, e.read.voltage_scale, e.read.rate)
        for e in open_source(folder).entries
    ]


@in_every_style
def test_a_manifest_in_every_style(tmp_path, style):
    write(tmp_path / "风扇/é.csv", "")
    rows = [["风扇\\é.csv", "Café 风扇", "Zoë's, old", 1823.25, 4000.0]] * 3
    text = style.save(["file", "label", "device", "voltage scale", "sample rate"], rows)
    assert listed(tmp_path, text) == [("风扇/é.csv", "café_风扇", "Zoë's, old", 1823.25, 4000)] * 3


@pytest.mark.parametrize(
    "path",
    [
        r".\Küche\a.wav",
        r"KÜCHE\A.WAV",
        "Ku\u0308che//a.wav",
        r"C:\Users\Zoë\lab\küche\a.wav",
        r'"""D:\Küche\a.wav"""',
        r"\\server\share\Küche\a.wav",
    ],
)
def test_paths_from_other_systems(tmp_path, path):
    write(tmp_path / "Küche/a.wav", "")
    write(tmp_path / "a.wav", "")
    assert listed(tmp_path, f"file,label\n{path},fan")[0][0] == "Küche/a.wav"


def test_a_path_never_takes_another_rows_file(tmp_path):
    for name in ("fan/1.wav", "1.wav", "tv/a.wav", "tv/A.wav"):
        write(tmp_path / name, "")
    found = listed(tmp_path, "file,label\nC:\\lab\\fan\\1.wav,fan\nC:\\lab\\gone\\1.wav,kettle")
    assert [row[:2] for row in found] == [("fan/1.wav", "fan")]
    with pytest.raises(sns_fast.SourceError, match=r"line 2: 'a\.WAV' could be 'A\.wav' or 'a\."):
        listed(tmp_path, "file,label\ntv/a.WAV,tv")


@pytest.mark.parametrize("name", ["Manifest.CSV", "manifest.tsv", "manifest.csv.txt"])
def test_a_manifest_typed_in_notepad(tmp_path, name):
    write(tmp_path / "a.wav", "")
    text = "file, label, device, channels, notes\na.wav, fan, desk \N{NO-BREAK SPACE}fan"
    assert listed(tmp_path, text, name) == [("a.wav", "fan", "desk fan", 1, None)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.823,5;44.100", (1823.5, 44100)),
        ("1,823.5;44,100", (1823.5, 44100)),
        ("1'823.5;44 100", (1823.5, 44100)),
        ("\N{MINUS SIGN}1,823;4,41E+04", (-1.823, 44100)),
        ("1.823;44100,0", (1823, 44100)),
        ("400;44.100", "sample_rate is '44.100', .* as 44100 or as 44.1000"),
        ("1,2,3;4000", "voltage_scale is '1,2,3', not a number"),
    ],
)
def test_thousands_in_a_manifest(tmp_path, cells, expected):
    write(tmp_path / "a.wav", "")
    text = f"file;label;voltage_scale;sample_rate\na.wav;fan;{cells}"
    if isinstance(expected, str):
        with pytest.raises(sns_fast.SourceError, match=f"manifest.csv, line 2: {expected}"):
            listed(tmp_path, text)
    else:
        assert listed(tmp_path, text)[0][3:] == expected


def test_an_archive_from_powershell(tmp_path):
    write_plaid(tmp_path / "1.csv")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / "1.csv", "plaid\\2014\\1.csv")
        archive.writestr(
            "plaid\\meta_2014.json", str([{"id": 1, "meta": meta()}]).replace("'", '"')
        )
    assert [entry.name for entry in open_source(tmp_path / "a.zip").entries] == ["2014/1.csv"]


VOLTAGE, CURRENT = (channel.round(3) for channel in load(rate=4000, seconds=0.02))
SAMPLES = list(
    zip((np.arange(80) / 4000).tolist(), VOLTAGE.tolist(), CURRENT.tolist(), strict=True)
)


def assert_is_the_waveform(path, rate=None):
    source = WaveformFile(File(path), rate)
    whole, pieces = source(), list(blocks.read_blocks(source))
    assert not whole.truncated
    for found in ([whole], pieces):
        assert np.concatenate([w.voltage for w in found]) == pytest.approx(VOLTAGE, abs=1e-4)
        assert np.concatenate([w.current for w in found]) == pytest.approx(CURRENT, abs=1e-6)
        assert [w.rate for w in found] == pytest.approx([4000] * len(found))


@in_every_style
def test_a_waveform_in_every_style(tmp_path, monkeypatch, style):
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 1000)
    rows = [(time, amperes * 1000, volts) for time, volts, amperes in SAMPLES]
    text = style.save(["time (s)", "电流 (mA)", "voltage"], rows)
    assert_is_the_waveform(write(tmp_path / "a.csv", text))


INSTRUMENTS = {
    "keysight": ("x-axis,1,2\nsecond,Volt,Volt", "{t:+.6E},{v:+.6E},{i:+.6E}"),
    "tektronix": (
        "Model,MSO2024\nFirmware Version,1.52\n\nSample Interval,0.00025,0.00025\n"
        "Record Length,80,80\nProbe Attenuation,10,10\nVertical Units,V,A\nLabel,,\nTIME,CH1,CH2",
        "{t:.4e},{v},{i}",
    ),
    "settings under units": (
        "Vertical Units,V,A\nVertical Offset,0,0\nVertical Scale,100,2\nTIME,CH1,CH2",
        "{t},{v},{i}",
    ),
    "rigol": ("X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-1e-02,2.5e-04", "{n},{v},{i},"),
    "older rigol": ("X,CH1,CH2,\nSecond,Volt,Volt,", "{t},{v},{i},"),
    "picoscope": ("Time,Channel A,Channel B\n(ms),(V),(mV)\n", "{ms},{v},{ma}"),
    "nanoseconds": ("t [ns],u [V],i [A]", "{ns},{v},{i}"),
    "pandas": ("0,1", "{v},{i}"),
    "pandas with its index": (",0,1", "{n},{v},{i}"),
    "numpy": ("# Current (mA) Voltage (V)", "{ma:.18e} {v:.18e}"),
    "aligned": ("\ufeff  My current test", "{v:12}  {i:12} "),
    "logger": ("Date,Time,Voltage,Current,State", "12/03/2024,10:00:00.{n:03},{v},{i},OK"),
    "dates and no header": ("", "2024-03-12 10:00:00,{v},{i}"),
    "settings over spaces": ("Interval,0.1,0.2\nLength,80,80\ni v", "{i} {v}"),
    "settings and no header": ("Current probe,on\nGain,1,2", "{v},{i}"),
    "one unit": ("voltage,current\n,mA", "{v},{ma}"),
    "a padded title": ("Current clamp,\nvoltage,current", "{v},{i}"),
    "spaces outside quotes": ('"i", "v"', '"{i}", "{v}"'),
}


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_waveforms_of_instruments_and_libraries(tmp_path, name):
    header, row = INSTRUMENTS[name]
    rows = [
        row.format(n=n, t=t, ms=t * 1e3, ns=t * 1e9, v=v, i=i, ma=i * 1000)
        for n, (t, v, i) in enumerate(SAMPLES)
    ]
    timed = row.startswith(("{t", "{ms", "{ns"))
    path = write(tmp_path / "a.csv", "\r\n".join([header, *rows]))
    assert_is_the_waveform(path, None if timed else 4000)


START = datetime(2024, 3, 13, 23, 58, tzinfo=UTC)
TIMES = pd.date_range(START, periods=4, freq="min")
MAINS, KETTLE = [100.5, 2100.0, 1500.25, 90.0], [0.0, 2000.0, 1400.0, 0.0]


def meters_of(path, **config):
    (house,) = find_houses(path, ImportConfig(**config))
    meters = house.open()
    return {LabelNames({})(m.label): m.read() for m in meters.mains + meters.appliances}


def assert_is_the_house(path, label="kettle", **config):
    found = meters_of(path, **config)
    assert list(found) == ["aggregate", label]
    for readings, watts in zip(found.values(), (MAINS, KETTLE), strict=True):
        assert readings.times.tolist() == [time.timestamp() for time in TIMES]
        assert readings.watts == pytest.approx(watts)


def power_table(form="%Y-%m-%d %H:%M:%S", header=("time", "aggregate", "kettle"), **style):
    times = map(form, TIMES) if callable(form) else TIMES.strftime(form)
    return Style(**style).save(header, zip(times, MAINS, KETTLE, strict=True))


@in_every_style
def test_a_power_table_in_every_style(tmp_path, style):
    kilowatts = [watts / 1000 for watts in KETTLE]
    rows = zip(TIMES.strftime("%d.%m.%Y %H:%M"), MAINS, kilowatts, strict=True)
    text = style.save(["time", "aggregate (W)", "Théière 水壶kW"], rows)
    assert_is_the_house(write(tmp_path / "家.csv", text), "théière_水壶")


DATES = [
    "%d-%b-%y %H:%M",
    "%d %B %Y %H:%M",
    "%B %dth, %Y, %I:%M %p",
    "%b. %d %Y %H:%M:%S",
    "%d%b%Y:%H:%M:%S",
    "%Y-%b-%d %H:%M",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)",
    "%Y-%m-%d %H:%M:%S +0000 UTC",
    "%m/%d/%Y, %I:%M:%S\N{NARROW NO-BREAK SPACE}%p",
    "%m-%d-%y  %I:%M%p",
    "%d.%m.%Y, %H.%M.%S",
    "%d/%m/%Y %Hh%M",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d_%H-%M-%S",
    "%Y-%m-%dt%H:%M:%S.000000000z",
    "%Y%m%dT%H%M%SZ",
    lambda t: f"{t.year}/{t.month}/{t.day} {t.hour}:{t:%M}",
    lambda t: f"{t.year}年{t.month}月{t.day}日 {'下午' if t.hour else '上午'}{t:%I:%M:%S}",
    lambda t: f"{t:%F %R}".replace("14 00:00", "13 24:00"),
    lambda t: f"{t:%d/%m/%Y %R}".replace("14/03/2024", "14/03/24"),
    lambda t: f"{t.timestamp():.18e}",
]


@pytest.mark.parametrize("form", DATES, ids=range(len(DATES)))
def test_spellings_of_dates(tmp_path, form):
    assert_is_the_house(write(tmp_path / "a.csv", power_table(form)))


def with_watts(separator, *columns):
    rows = zip(TIMES.strftime("%F %R"), *columns, strict=True)
    return Style(separator).save(["time", "aggregate", "kettle"], rows)


FRAME = pd.DataFrame({"Zeit": TIMES, "aggregate": MAINS, "kettle": KETTLE})
TABLES = {
    "english thousands": with_watts(
        ",", ["100.5", "2,100.0", "1,500.25", "90"], ["0", "2,000", "1,400", "0"]
    ),
    "german thousands": with_watts(
        ";", ["100,5", "2100", "1500,25", "90"], ["0", "2.000", "1.400", "0"]
    ),
    "french thousands": with_watts(
        ";", ["100,5", "2\u202f100", "1\u202f500,25", "9E+01"], ["0", "2 000", "1 400", "0"]
    ),
    "units below": power_table(header=("time", "aggregate", "kettle"))
    .replace(b"kettle\n", b"kettle\n,W,kW\n")
    .replace(b"2000.0", b"2")
    .replace(b"1400.0", b"1.4"),
    "names on two lines": power_table(
        header=("Time\n(UTC)", "Aggregate\n(W)", "Kettle"), quoting=csv.QUOTE_ALL
    ),
    "several titles": b"Date,2024-03-14\nTime,10:00\nTotal,3\n" + power_table(),
    "more dates than rows": b"Read on,2024-03-14\n" * 5 + power_table(),
    "a unit and no known time": power_table(header=("时间", "Aggregate (W)", "kettle")),
    "pandas with its index": FRAME.to_csv(),
    "a column of text": FRAME.assign(**{"room|total": ["hall", "2b", "", "-"]}).to_csv(),
    "dates with a midnight": power_table("%F 00:00:00|%T", ("date|time", "aggregate", "kettle"))
    .replace(b"|", b","),
    "spaces outside quotes": power_table(quoting=csv.QUOTE_ALL).replace(b",", b", "),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_power_tables_of_spreadsheets_and_libraries(tmp_path, name):
    assert_is_the_house(write(tmp_path / "a.csv", TABLES[name]))


@pytest.mark.parametrize(
    ("text", "config", "cause"),
    [
        (
            with_watts(";", ["950", "2.100", "90", "9"], "0000"),
            {},
            "'2.100', .*as 2100 or as 2.1000",
        ),
        (power_table(decimal=",").replace(b'"', b""), {}, "more than 3 cells"),
        (power_table(lambda t: f"{t.timestamp():.5E}"), {}, "a spreadsheet has rounded the times"),
        (power_table(lambda t: t.timestamp() / 86_400 + 25_569), {}, "format the column as dates"),
        (power_table("%d/%m/%Y %R"), {"date_order": "mdy"}, "under --date-order mdy"),
        (power_table("%d. März %Y %R"), {}, "write all times like 2024-03-31"),
        (power_table("%y-%m-%d %R"), {}, "the year may be first"),
        (power_table() + b'"2024-03-14,1,1\n', {}, "a quote .* is left open"),
    ],
    ids=range(8),
)
def test_a_doubtful_power_table_says_what_settles_it(tmp_path, text, config, cause):
    with pytest.raises(sns_fast.SourceError, match=f"a.csv: .*{cause}"):
        meters_of(write(tmp_path / "a.csv", text), **config)


def test_packed_tables_and_what_lies_beside_them(tmp_path):
    for module, suffix in ((gzip, "GZ"), (bz2, "bz2"), (lzma, "xz")):
        assert_is_the_house(write(tmp_path / f"a.csv.{suffix}", module.compress(power_table())))
    write(tmp_path / "in/~$a.csv", "Excel's lock")
    with zipfile.ZipFile(tmp_path / "in/a.csv.zip", "w") as archive:
        for name in ("__MACOSX/._a.csv", "folder/", "folder/a.csv"):
            archive.writestr(name, power_table() if name == "folder/a.csv" else "")
    assert_is_the_house(tmp_path / "in")
    with zipfile.ZipFile(tmp_path / "in/a.csv.zip", "a") as archive:
        archive.writestr("b.csv", power_table())
    with pytest.raises(sns_fast.SourceError, match=r"a\.csv\.zip: holds 2 files"):
        meters_of(tmp_path / "in")


@pytest.mark.parametrize(
    "line", ["{} {}\n", "{} {}\r", "{}\t{}\r\n\r\n", "  {}   {} \n", "{}.0 {}\n"]
)
@pytest.mark.parametrize(("bom", "mark"), [("", "."), ("\ufeff", ",")])
def test_channels_after_an_editor(tmp_path, line, bom, mark):
    house = tmp_path / "house [1]"
    write(house / "labels.dat", f"{bom}1 Aggregate \r\n\r\n2\t水壶\r\n")
    for number, column in enumerate((MAINS, KETTLE), 1):
        cells = [str(watts).replace(".", mark) for watts in column]
        rows = map(line.format, (int(time.timestamp()) for time in TIMES), cells)
        write(house / f"channel_{number}.dat", bom + "".join(rows))
    assert_is_the_house(house, "水壶")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named(tmp_path, encoding):
    def saved(name, text):
        return write(tmp_path / name, text.encode(encoding))

    waveform = WaveformFile(File(saved("a.csv", "v,i (µA)\n1,2\n3,4\n")), 4000)
    for read in (
        lambda: open_source(saved("manifest.csv", "file,label\na.csv,café")),
        lambda: meters_of(saved("b.csv", "time,café\n2024-03-12,1\n")),
        lambda: load_config(saved("c.toml", "# café")),
        waveform,
    ):
        with pytest.raises((sns_fast.SnsError, Dropped), match="save it again as UTF-8"):
            read()


@pytest.mark.parametrize("newline", ["\r\n", "\r", "\r\r\n"])
def test_a_config_as_people_save_it(tmp_path, newline):
    lines = [
        "\ufeff# My run", "", ' Preset = "Paper" ', "[ MIX ]", 'Window = "2,5"', "examples = 5",
        "[Normalize]", "Max-THD = 0.2", '"min duration" = 2', "[synonyms]", '"风扇" = "Café"',
    ]  # fmt: skip
    clean = {
        "preset": "paper",
        "mix": {"window": 2.5, "examples": 7},
        "normalize": {"max_thd": 0.2, "min_duration": 2},
        "synonyms": {"风扇": "Café"},
    }
    path = write(tmp_path / "a.toml", newline.join(lines))
    assert load_config(path, mix={"examples": 7}) == load_config(clean)


def test_a_models_preset_in_any_letter_case():
    typed, clean = (load_run_config("conv", {"Preset": name}) for name in (" UKDALE", "ukdale"))
    assert typed.model_dump() == clean.model_dump() != load_run_config("conv").model_dump()


@pytest.mark.parametrize("start", ["2024/3/2", "02.03.2024", "2 March 2024 00:00", "2024年3月2日"])
def test_a_power_config_as_people_write_it(tmp_path, start):
    given = {"Start": start, "date order": "DMY", "timezone": "america/new york"}
    config = load_settings(ImportConfig, given)
    assert (config.start, config.timezone) == (datetime(2024, 3, 2, tzinfo=UTC), "America/New_York")
    for name in ("Ku\u0308che", "other"):
        write(tmp_path / f"{name}.csv", "")
    assert [h.name for h in find_houses(tmp_path, ImportConfig(houses=["küche"]))] == [
        "Ku\u0308che"
    ]
    with pytest.raises(sns_fast.ConfigError, match=r"start: .*--date-order"):
        load_settings(ImportConfig, start="02/03/2024")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("My run\nseed = 1", "line 1.*begins with #"),
        ("[mix]\nwindow = 2,5", "line 2.*decimals with a point"),
        ("[split]\nfractions = [0.6; 0.1; 0.3]", "separate a list with commas"),
        ('[cluster.options]\nlog_directory = "C:\\Users"', "single quotes"),
        ('[synonyms]\n风扇 = "fan"', "name .* in quotes"),
        ("preset = “paper”", "plain quotes"),
        ("preset = paper", "plain quotes"),
        ("[store]\nrecipes_only = True", "lower case"),
        ("start = 22/05/2013", "date like 2024-03-31"),
        ("seed = 1\nSeed = 2", "'seed' is given twice"),
        ("[mix]\nwindow = true", "window must be a number, not true"),
        ("[mix]\nseed = 1", "'seed' belongs at the top"),
        ("jobs = 2", r"'jobs' belongs under \[cluster\]"),
        ("Windw = 2", r"did you mean 'window', under \[mix\]"),
        ("[NORMALISE]", "did you mean 'normalize'"),
    ],
)
def test_a_bad_config_says_how_to_mend_it(tmp_path, text, advice):
    with pytest.raises(sns_fast.ConfigError, match=f"a.toml: .*{advice}"):
        load_config(write(tmp_path / "a.toml", text))


@given(st.text(), st.text())
@example("../../x", '=HYPERLINK("x")')
@example("<script>[bold]$x$", "C:\\x\N{FULLWIDTH SOLIDUS}\N{FULLWIDTH EQUALS SIGN}\u202e@-+\t")
def test_a_label_holds_nothing_that_a_path_a_page_or_a_spreadsheet_acts_on(text, synonym):
    for label in (LabelNames({})(text), LabelNames({text: synonym})(text)):
        assert label.isprintable()
        assert all(c.isalnum() or c == "_" for c in label if c.isascii())


def test_no_archive_or_label_writes_outside_the_output(tmp_path, cli):
    write_plaid(tmp_path / "1.csv")
    metadata = str([{"id": 1, "meta": meta("../../=<b>Fan")}]).replace("'", '"')
    with zipfile.ZipFile(write(tmp_path / "a/b/set.zip", ""), "w") as archive:
        archive.write(tmp_path / "1.csv", "2014/1.csv")
        for name in ("meta_2014.json", "../meta.json", "..\\x.txt", f"{tmp_path}/y.txt"):
            archive.writestr(zipfile.ZipInfo(name), metadata)
    before = set(tmp_path.rglob("*"))
    cli("normalize", "a/b/set.zip", "--out", "out")
    assert {p.relative_to(tmp_path).parts[0] for p in set(tmp_path.rglob("*")) - before} == {"out"}
    assert sns_fast.normalize(tmp_path / "out").labels == ["b_fan"]
