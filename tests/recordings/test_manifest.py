import numpy as np
import pytest

import sns_fast
from sns_fast.base.labels import LabelNames
from tests.support.saving import table
from tests.support.signals import load, normalize_one, watts, write_audio

VOLTAGE, CURRENT = (channel.round(4) for channel in load(rate=4000))
WATTS = 230 * 2 * np.cos(0.5)
TIME = np.arange(8000) / 4000


def read(folder, manifest, **config):
    (folder / "manifest.csv").write_bytes(
        manifest if isinstance(manifest, bytes) else manifest.encode()
    )
    return sns_fast.normalize(folder, config=config)


@pytest.fixture
def folder(tmp_path):
    write_audio(tmp_path / "sub/a.flac", [VOLTAGE / 400.5, CURRENT / 10], 4000)
    return tmp_path


def test_every_file_type_and_channel_order(tmp_path):
    write_audio(tmp_path / "a.flac", [VOLTAGE / 400, CURRENT / 10], 4000)
    write_audio(tmp_path / "b.WAV", [CURRENT / 10, VOLTAGE / 400], 4000)
    (tmp_path / "c.csv").write_text(table(CURRENT * 3, VOLTAGE))
    np.save(tmp_path / "d.npy", np.stack([VOLTAGE, CURRENT * 4]))
    np.save(
        tmp_path / "e.npy", np.column_stack([VOLTAGE * 50, CURRENT * 5000]).round().astype("i2")
    )
    library = read(
        tmp_path,
        "file,label,voltage_scale,current_scale,sample_rate,channels\n"
        "a.flac,a,400,10,,\nb.WAV,b,400,20,,iv\n"
        'c.csv,c,,,4000,"current, voltage"\nd.npy,d,,,4000,vi\ne.npy,e,0.02,0.001,4000,\n'
        "gone.flac,f,,,,\n",
    )
    assert [watts(current) / WATTS for current in library] == pytest.approx(
        [1, 2, 3, 4, 5], rel=1e-3
    )
    assert all(outcome.marks == () for outcome in library.recordings)
    assert library.sources[0].absent == 1


@pytest.mark.parametrize(
    "manifest",
    [
        "\ufefffile,label,voltage_scale,current_scale\r\nsub/a.flac,Café 风扇,400.5,10\r\n",
        "File;Label;Voltage Scale;Current scale;\nsub\\a.flac;café_风扇;400,5;10;\n;;;;\n",
        "My lab, 2026\n\n LABEL \tfile\tnotes\tvoltage_scale\tcurrent_scale\n"
        "\nCAFÉ-风扇\tsub/a.flac \tok\t400.5\t1e1",
        '"file","label","voltage_scale","current_scale"\r'
        '"sub/a.flac", "cafe\u0301 风扇","400,5","10"\r',
    ],
)
def test_a_manifest_as_people_save_it(folder, manifest):
    clean = read(folder, "file,label,voltage_scale,current_scale\nsub/a.flac,café_风扇,400.5,10")
    library = read(folder, manifest)
    assert library.labels == ["café_风扇"]
    assert np.array_equal(library.current, clean.current)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ("name,kind\nsub/a.flac,fan", "no header"),
        ("file,label\nsub/a.flac,", "line 2: sub/a.flac has no label"),
        ("file,label\nsub/a.mp3,fan", "not FLAC"),
        ("file,label\nb.flac,fan", "none of the 1 files"),
        ("file,label\nb.npy,fan", "needs a sample_rate"),
        ("file,label,curent_scale\nsub/a.flac,fan,1", "did you mean 'current_scale'"),
        ("file,label,current_scale\nsub/a.flac,fan,ten", "line 2: current_scale is 'ten'"),
        ("file,label,current_scale\nsub/a.flac,fan,0", "other than 0"),
        ("file,label,current_scale\nsub/a.flac,fan,1,5", "4 cells"),
        ('file,label,current_scale\nsub/a.flac,fan,"1,500"', "decimals or thousands"),
        ("file,label,Current gain\nsub/a.flac,fan,2", "unknown column 'current_gain'"),
        ("file;label;current_scale\nsub/a.flac;fan;1.000", "decimals or thousands"),
        ("file\tlabel\tcurrent_scale\nsub/a.flac\tfan\t1,000", "decimals or thousands"),
        ("file,label,channels\nsub/a.flac,fan,left", "'vi' or 'iv'"),
        ("file,label\nsub/a.flac,café".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_bad_manifest_names_the_file_and_the_cause(folder, manifest, cause):
    with pytest.raises(sns_fast.SourceError, match=f"manifest.csv.*{cause}"):
        read(folder, manifest)


PLAIN = table(VOLTAGE, CURRENT)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\n\n", 50) + "\n,\n",
        PLAIN.replace("\n", ",\n"),
        PLAIN.replace(",", ";").replace(".", ","),
        table(VOLTAGE, CURRENT, separator=" , "),
        table(VOLTAGE, CURRENT, separator=" "),
        table(VOLTAGE, CURRENT, separator="\t", number="%.8e"),
        table(VOLTAGE, CURRENT, number='"%.5f"'),
        table(VOLTAGE, CURRENT, header="ch1,ch2"),
        table(VOLTAGE, CURRENT, separator=" ", number="%14.5f"),
        table(CURRENT, VOLTAGE, header="A,V"),
        table(CURRENT * 1000, VOLTAGE, header="Strom (mA),Spannung (V)"),
        table(VOLTAGE, CURRENT * 1000, header="Line voltage,Load current\n[V],[mA]\n# run 1"),
        table(TIME, VOLTAGE, CURRENT * 1000, header="Second,CH1 (V),CH2 (mV)"),
        table(CURRENT, VOLTAGE, header="Scope export, 4 kHz\n\nCurrent (A),VOLTAGE [V]"),
        table(TIME, CURRENT * 1000, VOLTAGE, header="time;I_mA;U", separator=";"),
        table(np.arange(8000), VOLTAGE, CURRENT, header=",voltage,current"),
        "timestamp,v,i\n" + "".join(f"2026-01-01 10:00:00,{row}\n" for row in PLAIN.split()),
    ],
    ids=range(20),
)
def test_a_waveform_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    library = read(tmp_path, "file,label,sample_rate\na.csv,fan,4000")
    assert library.recordings[0].marks == ()
    assert np.abs(library[0] - normalize_one(VOLTAGE, CURRENT, 4000)[1].ravel()).max() <= 2**-13


def test_a_time_column_gives_the_rate(tmp_path):
    (tmp_path / "a.csv").write_text(table(TIME * 1000, VOLTAGE, CURRENT, header="t (ms),v,i"))
    assert watts(read(tmp_path, "file,label\na.csv,fan")[0]) == pytest.approx(WATTS, rel=1e-3)


def test_damaged_files_are_dropped_or_marked_and_the_rest_is_kept(folder):
    def cut(name):
        data = (folder / name).read_bytes()
        (folder / name).write_bytes(data[: len(data) * 3 // 4])

    for name in ("cut.flac", "cut.wav"):
        write_audio(folder / name, [VOLTAGE / 400, CURRENT / 10], 4000)
        cut(name)
    np.save(folder / "cut.npy", np.stack([VOLTAGE, CURRENT]))
    cut("cut.npy")
    np.save(folder / "pickle.npy", np.array([{}, {}]), allow_pickle=True)
    write_audio(folder / "mono.wav", [VOLTAGE / 400])
    scaled = table(VOLTAGE / 400, CURRENT / 10)
    (folder / "cut.csv").write_text(scaled + "0.5")
    (folder / "hole.csv").write_text(scaled + "0.5,\n" + scaled)
    (folder / "words.csv").write_text(scaled + "0.5,oops\n" + scaled)
    (folder / "wide.csv").write_text(table(CURRENT, VOLTAGE, CURRENT))
    for name in ("empty.csv", "empty.npy", "empty.flac"):
        (folder / name).touch()
    rows = [f"{path.name},fan,400,10,4000" for path in folder.glob("*.*")]
    library = read(folder, "\n".join(["file,label,voltage_scale,current_scale,sample_rate", *rows]))
    found = {outcome.file: outcome.reason or outcome.marks for outcome in library.recordings}
    assert found.pop("cut.wav") == found.pop("cut.csv") == ("truncated",)
    assert found.pop("hole.csv") == "not finite"
    assert list(found.values()) == ["unreadable"] * 9
    assert [watts(current) for current in library] == pytest.approx([WATTS] * 2, rel=1e-3)


def test_swapped_channels_under_scales_are_corrected_or_named(tmp_path):
    write_audio(tmp_path / "small.flac", [CURRENT * (TIME < 1.5) / 40, VOLTAGE / 1000], 4000)
    # Under the voltage's scale, this current passes for 200 V once it is on.
    write_audio(tmp_path / "large.flac", [CURRENT * (TIME > 0.5) / 10, VOLTAGE / 1000], 4000)
    library = read(
        tmp_path,
        "file,label,voltage_scale,current_scale\nsmall.flac,a,1000,40\nlarge.flac,b,1000,40",
    )
    small, large = library.recordings
    assert small.marks == ("swapped channels",)
    assert watts(library[0][:4000]) == pytest.approx(WATTS, rel=1e-3)
    assert large.reason == "voltage dropout"
    assert "swapped" in large.detail


@pytest.mark.parametrize("factor", [10, 1 / 3])
def test_a_wrong_voltage_scale_is_not_taken_for_swapped_channels(tmp_path, factor):
    scale = 1000 * factor
    write_audio(tmp_path / "a.flac", [VOLTAGE / 1000, CURRENT * 115 / scale], 4000)
    with pytest.raises(sns_fast.SourceError, match=r"not mains voltage.*check the scale"):
        read(tmp_path, f"file,label,voltage_scale,current_scale\na.flac,fan,{scale},{scale / 115}")


def test_the_threshold_can_be_set_for_one_source(folder):
    manifest = "file,label,voltage_scale,current_scale\nsub/a.flac,fan,400,0.2"
    with pytest.raises(sns_fast.SourceError, match="no load"):
        read(folder, manifest)
    assert (
        len(read(folder, manifest, normalize={"on_threshold_by_source": {folder.name: 0.01}})) == 1
    )
    with pytest.raises(sns_fast.ConfigError, match="no source is named 'bnech'"):
        read(folder, manifest, normalize={"on_threshold_by_source": {"bnech": 0.01}})


@pytest.mark.parametrize(
    ("plaid", "whited"),
    [
        ("Compact Fluorescent Lamp", "CFL"),
        ("Vacuum", "VacuumCleaner"),
        ("Water kettle", "Kettle"),
        ("Hair Iron", "FlatIron"),
        ("Coffee maker", "CoffeeMachine"),
        ("Incandescent Light Bulb", "LightBulb"),
        ("Air Conditioner", "AC"),
        ("Hairdryer", "HairDryer"),
    ],
)
def test_plaids_labels_join_whiteds(plaid, whited):
    assert LabelNames({})(plaid) == LabelNames({})(whited)


def test_a_config_extends_the_synonyms():
    name = LabelNames({"Wasser kocher": "Water Kettle", "light_bulb": "lamp", "cfl": "cfl"})
    spellings = ("wasserkocher", "Incandescent Light Bulb", "CFL", "../=A1")
    assert list(map(name, spellings)) == ["kettle", "lamp", "cfl", "a1"]


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        (sns_fast.Recording(VOLTAGE, CURRENT[1:], 4000, "fan"), "equally long"),
        (sns_fast.Recording(VOLTAGE, CURRENT, 0, "fan"), "rate"),
        (sns_fast.Recording(VOLTAGE, CURRENT, 4000, " "), "no label"),
        (VOLTAGE, "a source is"),
    ],
)
def test_bad_arrays_are_refused(recording, cause):
    with pytest.raises(sns_fast.SourceError, match=cause):
        sns_fast.normalize([recording])
