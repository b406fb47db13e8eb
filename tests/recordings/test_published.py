"""PLAID, WHITED and COOLL: real files where there are any, else files in the published layout."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import sns_fast
from sns_fast.recordings import download
from tests.support.archives import pack
from tests.support.plaid import meta, write_list, write_plaid
from tests.support.signals import load, watts, write_audio


def test_a_partial_copy_of_real_plaid(data):
    library = sns_fast.normalize(data / "plaid")
    assert library.labels == ["compact_fluorescent_lamp", "fridge", "hairdryer", "microwave"]
    assert np.bincount(library.label).tolist() == [5, 1, 3, 1]
    assert library.sources[0].absent == 1064
    assert library.length.max() == 599 * 80


@pytest.mark.parametrize("folder", ["2014", "submetered_new", "anything"])
def test_the_2018_metadata_beside_2014_files_is_an_error(data, tmp_path, folder):
    shutil.copytree(data / "plaid/2014", tmp_path / folder, copy_function=shutil.copyfile)
    shutil.copyfile(
        data / "formats/plaid/metadata_submetered.json", tmp_path / "metadata_submetered.json"
    )
    with pytest.raises(sns_fast.SourceError, match=r"metadata_submetered\.json.*does not belong"):
        sns_fast.normalize(tmp_path)


def test_the_published_metadata_of_later_releases(data, tmp_path):
    for name in ("meta_2017.json", "metadata_submetered.json"):
        shutil.copyfile(data / "formats/plaid" / name, tmp_path / name)
    write_plaid(tmp_path / "2017/1075.csv", 1, seconds=1.9)
    write_plaid(tmp_path / "submetered_new/9.csv", 2, seconds=5)
    library = sns_fast.normalize(tmp_path)
    assert library.labels == ["air_conditioner", "light_bulb"]
    assert library.sources[0].absent == 719 + 1876 - 2


def test_a_device_is_a_house_and_a_type_in_every_release(tmp_path):
    first, both, last = (tmp_path / name for name in ("first", "both", "last"))
    for amps, path in enumerate(
        ("first/CSV/1", "both/2014/1", "both/2017/1075", "last/submetered_new/7"), 1
    ):
        write_plaid(tmp_path / f"{path}.csv", amps)
    write_list(first / "meta1.json", {1: meta(nested=False)})
    write_list(both / "meta_2014.json", {1: meta()})
    write_list(both / "meta_2017.json", {1075: meta(time="December, 2014")})
    (last / "metadata_submetered.json").write_text(json.dumps({"7": meta()}))
    library = sns_fast.normalize([first, both, last])
    assert library.devices == ["plaid/december_2014/house1/fan", "plaid/july_2013/house1/fan"]
    assert library.device.tolist() == [0, 1, 1, 1]
    assert sorted(map(watts, library)) == pytest.approx([120, 240, 360, 480], rel=2e-3)


@pytest.fixture
def plaid_2018(tmp_path):
    root = tmp_path / "published"
    write_plaid(root / "submetered_new/1.csv", 1)
    write_plaid(root / "submetered_new/2.csv", 2)
    (root / "metadata_submetered.json").write_text(json.dumps({"1": meta(), "2": meta("Vacuum")}))
    return root


def test_the_published_zip_gives_what_its_files_give(plaid_2018):
    unpacked = sns_fast.normalize(plaid_2018)
    pack(plaid_2018 / "submetered_new", plaid_2018 / "submetered.zip")
    write_plaid(plaid_2018 / "aggregated/1.csv", 9)
    (plaid_2018 / "metadata_aggregated.json").write_text('{"1": {"appliances": []}}')
    for source in (plaid_2018, plaid_2018 / "submetered.zip"):
        assert np.array_equal(sns_fast.normalize(source).current, unpacked.current)


def test_a_truncated_plaid_file_is_dropped_not_blamed_on_the_metadata(plaid_2018):
    path = plaid_2018 / "submetered_new/2.csv"
    path.write_bytes(path.read_bytes()[:-20_000])
    kept, dropped = sns_fast.normalize(plaid_2018).recordings
    assert (kept.reason, dropped.reason) == (None, "unreadable")
    assert "truncated" in dropped.detail


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "needs the metadata"), ("{", "not PLAID"), ('{"1": {}}', "no 'type'")],
)
def test_plaid_without_sound_metadata(plaid_2018, text, cause):
    path = plaid_2018 / "metadata_submetered.json"
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(sns_fast.SourceError, match=cause):
        sns_fast.normalize(plaid_2018)


def test_whited(tmp_path):
    def write(name, scales, *, swap=False, on=0.1, **signal):
        voltage, current = load(rate=44_100, seconds=1.5, lag=0.3, **signal)
        current[: int(on * 44_100)] = 0
        channels = [voltage / scales[0], current / scales[1]]
        write_audio(
            tmp_path / "DATEN" / f"{name}_20150101120000.flac",
            channels[:: -1 if swap else 1],
            44_100,
        )

    write("LEDLight_Osram_9W_r1_MK1", (1033.64, 61.4835), amps=0.02)
    write("Kettle_Tefal_R3_MK2", (861.15, 60.2), amps=8.4, swap=True)
    write(
        "WashingMachine_X_r8_MK3",
        (988.926, 60.9562),
        amps=3,
        volts=120,
        frequency=60,
        swap=True,
        on=0,
    )
    for copies in ("Experiments", "notUsed", "MIXED"):
        write(f"{copies}/Fan_Y_r1_MK1", (1033.64, 61.4835))
    library = sns_fast.normalize(tmp_path)
    assert library.labels == ["kettle", "led_light", "washing_machine"]
    assert library.devices[1] == "whited/ledlight/osram_9w"
    expected = np.array([230 * 8.4, 230 * 0.02, 120 * 3]) * np.cos(0.3)
    assert [watts(current[-4000:]) for current in library] == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("zipped", [False, True])
def test_cooll_with_its_published_metadata(data, tmp_path, zipped):
    for name in ("appliances_and_action_delays.txt", "scaleFactors.txt"):
        shutil.copyfile(data / "formats/cooll" / name, tmp_path / name)
    lines = (tmp_path / "appliances_and_action_delays.txt").read_text().splitlines()
    dryer = next(number for number, line in enumerate(lines, 1) if "Hair_drayer" in line)
    scales = np.loadtxt(tmp_path / "scaleFactors.txt")
    for number, amps in ((1, 1.0), (dryer, 1.5), (2, None)):
        voltage, current = load(amps=amps or 1, lag=0, volts=220, rate=100_000, seconds=1.2)
        write_audio(
            tmp_path / f"V/scenarioV1_{number}.flac", [voltage / scales[number - 1, 1]], 100_000
        )
        if amps:
            write_audio(
                tmp_path / f"C/scenarioC1_{number}.flac", [current / scales[number - 1, 0]], 100_000
            )
    for name in "VC" if zipped else "":
        pack(tmp_path / name, tmp_path / f"{name}.zip")
    library = sns_fast.normalize(tmp_path)
    assert library.labels == ["drill", "hairdryer"]
    assert library.devices == ["cooll/drill_1", "cooll/hair_drayer_1"]
    assert list(map(watts, library)) == pytest.approx([220, 330], rel=1e-3)
    assert library.sources[0].absent == 838

    np.savetxt(tmp_path / "scaleFactors.txt", scales[1:])
    with pytest.raises(sns_fast.SourceError, match=r"scaleFactors\.txt.*do not belong"):
        sns_fast.normalize(tmp_path)


def test_what_is_no_source_is_named(tmp_path, plaid_2018):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/../junk.bin").write_text("junk")
    for name, cause in (("gone", "No such file"), ("empty", "not PLAID"), ("junk.bin", "zip")):
        with pytest.raises(sns_fast.SourceError, match=f"{name}: .*{cause}"):
            sns_fast.normalize(tmp_path / name)
    (tmp_path / "empty/manifest.csv").touch()
    with pytest.raises(sns_fast.SourceError, match=r"PLAID, empty/manifest\.csv; give the folder"):
        sns_fast.normalize(tmp_path)


@pytest.fixture
def mirror(plaid_2018, monkeypatch):
    pack(plaid_2018 / "submetered_new", plaid_2018 / "submetered.zip")
    handler = partial(SimpleHTTPRequestHandler, directory=plaid_2018)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        files = [
            download.Published(
                path.name, f"{url}/{path.name}", hashlib.sha256(path.read_bytes()).hexdigest()
            )
            for path in sorted(plaid_2018.iterdir())
        ]
        monkeypatch.setitem(download.DATA_SETS, "plaid", files)
        yield url
        server.shutdown()


def test_download_gives_a_source_and_fetches_nothing_twice(cli, mirror, plaid_2018):
    assert "submetered.zip: " in cli("download", "plaid")
    assert cli("normalize", "plaid", "--out", "p.zarr", "--json")["kept"] == 2
    shutil.rmtree(plaid_2018)
    assert cli("download", "plaid") == "plaid\n"
    assert "404" in cli("download", "plaid", "--out", "other", "--mirror", mirror, status=1)


def test_a_download_with_the_wrong_checksum_is_discarded(cli, mirror, plaid_2018, tmp_path):
    (plaid_2018 / "submetered.zip").write_bytes(b"something else")
    assert "SHA-256" in cli("download", "plaid", status=1)
    assert [path.name for path in (tmp_path / "plaid").iterdir()] == ["metadata_submetered.json"]


def test_the_published_checksum_is_that_of_the_real_metadata(data):
    real = (data / "formats/plaid/metadata_submetered.json").read_bytes()
    assert download.DATA_SETS["plaid"][0].sha256 == hashlib.sha256(real).hexdigest()
