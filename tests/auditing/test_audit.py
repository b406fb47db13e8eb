"""An audit finds what was planted, and nothing in a sound set."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import sns_fast
from tests.support.plaid import meta
from tests.support.signals import mains_angle, write_audio

RATE = 2000
ANGLE = mains_angle(rate=RATE, seconds=1.2)
VOLTAGE = 311 * np.cos(ANGLE)
# In amperes, peak. On this voltage a resistive ampere is 155.5 W.
KINDS = {
    "kettle": 12 * np.cos(ANGLE),
    "fan": 0.4 * np.cos(ANGLE - 0.9),
    "laptop": 0.2 * (np.cos(ANGLE) + np.cos(3 * ANGLE) + np.cos(5 * ANGLE)),
    "lamp": 0.5 * np.cos(ANGLE),
}


def singles(kinds=KINDS, devices=4, takes=2):
    """The devices of a kind are 2% apart, about their mean of 1."""
    rng = np.random.default_rng(0)
    return [
        sns_fast.Recording(
            VOLTAGE,
            current * (1 + 0.02 * (device - (devices - 1) / 2)) + rng.normal(0, 0.002, len(ANGLE)),
            RATE,
            label,
            f"{label}{device}",
        )
        for label, current in kinds.items()
        for device in range(devices)
        for _ in range(takes)
    ]


@pytest.fixture(scope="module")
def sound():
    return sns_fast.normalize(singles())


def mixtures(folder, rows):
    """A manifest of (labels, devices, current) rows."""
    lines = ["file,label,device,voltage_scale,current_scale"]
    for number, (labels, devices, current) in enumerate(rows):
        write_audio(folder / f"{number}.flac", [VOLTAGE / 400, current / 40], RATE)
        lines.append(f"{number}.flac,{labels},{devices},400,40")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


def test_a_sound_set_has_its_devices_and_powers_and_no_findings(sound):
    audit = sns_fast.audit(sound)
    assert (audit.outliers, audit.confusions, audit.mixtures) == ([], [], None)
    fan = audit.labels["fan"]
    watts = 155.5 * 0.4 * np.cos(0.9)
    assert [(d.name, d.recordings) for d in fan.devices] == [(f"fan{n}", 2) for n in range(4)]
    assert [fan.least_watts, fan.watts, fan.most_watts] == pytest.approx(
        [0.97 * watts, watts, 1.03 * watts], rel=2e-3
    )
    assert (fan.amperes, fan.power_factor) == pytest.approx((0.4 / 2**0.5, np.cos(0.9)), rel=2e-3)
    assert audit.labels["laptop"].power_factor == pytest.approx(3**-0.5, rel=2e-3)


@pytest.mark.parametrize(
    ("devices", "takes", "wrong"),
    [(4, 2, [8]), (4, 2, [8, 9]), (1, 8, [8]), (1, 8, [8, 9])],
    ids=["a recording", "a device", "one of a lone device", "two of a lone device"],
)
@pytest.mark.parametrize("named", [True, False])
def test_a_wrong_label_is_found_and_the_right_one_named(devices, takes, wrong, named):
    sources = singles(devices=devices, takes=takes)
    for at in wrong:
        sources[at] = replace(sources[at], label="laptop")
    sources = sources if named else [replace(source, device=None) for source in sources]
    audit = sns_fast.audit(sns_fast.normalize(sources))
    assert sorted((o.recording, o.label, o.resembles) for o in audit.outliers) == [
        (f"arrays/recording {at}", "laptop", "fan") for at in wrong
    ]
    assert (audit.labels["laptop"].outliers, audit.confusions) == (len(wrong), [])


def test_a_wrong_scale_is_unlike_any_label():
    sources = singles()
    sources[8] = replace(sources[8], current=sources[8].current * 10)
    (outlier,) = sns_fast.audit(sns_fast.normalize(sources)).outliers
    assert (outlier.recording, outlier.resembles) == ("arrays/recording 8", None)
    assert outlier.distance == pytest.approx(0.25 * np.log(10), abs=0.02)


def test_two_resistors_of_one_size_are_hard_to_tell_apart():
    audit = sns_fast.audit(sns_fast.normalize(singles(KINDS | {"heater": 11 * np.cos(ANGLE)})))
    (pair,) = audit.confusions
    assert ({pair.label, pair.other}, pair.share, audit.outliers) == ({"heater", "kettle"}, 1, [])


def test_a_library_of_one_recording(tmp_path):
    audit = sns_fast.audit(sns_fast.normalize(singles()[:1]), out=tmp_path / "a.html")
    assert (list(audit.labels), audit.outliers, audit.confusions) == (["kettle"], [], [])


def test_the_residual_is_what_the_sum_misses(sound, tmp_path):
    extra = 0.1 * np.cos(7 * ANGLE)
    folder = mixtures(
        tmp_path,
        [
            ("fan+lamp", "", KINDS["fan"] + KINDS["lamp"]),
            ("Lamp + Fan", "", -(KINDS["fan"] + KINDS["lamp"])),
            ("lamp+laptop", "", KINDS["lamp"] + KINDS["laptop"] + extra),
            ("kettle+fan", "", 1.03 * KINDS["kettle"] + KINDS["fan"]),
            ("kettle+lamp", "kettle3+lamp0+LAMP1", 1.03 * KINDS["kettle"] + 1.96 * KINDS["lamp"]),
            ("fan+drill", "", KINDS["fan"]),
            ("fan+kettle", "", KINDS["fan"]),
        ],
    )
    (folder / "6.flac").write_bytes(b"damaged")
    found = sns_fast.audit(sound, folder).mixtures
    by_labels = {"+".join(c.labels): c for c in found.combinations}
    assert list(by_labels)[:2] == ["lamp+laptop", "fan+kettle"]
    assert by_labels["fan+lamp"].mixtures == 2
    assert by_labels["fan+lamp"].worst_residual < 2e-3
    assert by_labels["kettle+lamp"].residual < 2e-3
    missed = by_labels["lamp+laptop"]
    assert missed.residual == pytest.approx(0.1 / np.linalg.norm([0.7, 0.2, 0.2, 0.1]), rel=0.01)
    assert missed.residual_amperes == pytest.approx(0.1 / 2**0.5, rel=0.01)
    assert missed.smallest_amperes == pytest.approx(0.2 * 1.5**0.5, rel=0.01)
    assert [missed.measured_watts, missed.summed_watts] == pytest.approx(
        [155.5 * 0.7] * 2, rel=0.01
    )
    larger = by_labels["fan+kettle"]
    assert larger.residual == pytest.approx(0.36 / 12.61, rel=0.02)
    assert larger.best_residual < 2e-3
    assert found.mixtures == 5
    assert found.skipped["5.flac"] == "the store has no single of drill"
    assert "unreadable" in found.skipped["6.flac"]


def test_an_unusual_device_still_stands_for_itself_in_a_mixture(tmp_path):
    sources = singles()
    sources[8:10] = [replace(source, current=source.current * 10) for source in sources[8:10]]
    rows = [("fan+lamp", "fan0+lamp0", 0.97 * (10 * KINDS["fan"] + KINDS["lamp"]))]
    audit = sns_fast.audit(sns_fast.normalize(sources), mixtures(tmp_path, rows))
    assert len(audit.outliers) == 2
    assert audit.mixtures.residual < 2e-3


def test_each_combination_of_a_mixture_that_switches_is_compared(sound, tmp_path):
    angle = mains_angle(rate=30_000, seconds=3)
    time = np.arange(len(angle)) / 30_000
    current = 12 * np.cos(angle) * (time > 1) * (time < 2) + 0.4 * np.cos(angle - 0.9)
    (tmp_path / "aggregated").mkdir()
    np.savetxt(tmp_path / "aggregated/1.csv", np.c_[current, 311 * np.cos(angle)], "%.3f", ",")
    kinds = [{"type": "Fan", "on": "[0]"}, {"type": "Kettle", "on": "[30000]", "off": "[60000]"}]
    described = {"1": meta() | {"appliances": kinds}}
    (tmp_path / "metadata_aggregated.json").write_text(json.dumps(described))
    combinations = sns_fast.audit(sound, tmp_path).mixtures.combinations
    assert sorted(c.labels for c in combinations) == [["fan"], ["fan", "kettle"]]
    assert max(c.residual for c in combinations) < 2e-3


def test_real_pairs_match_their_singles_but_for_the_laptop(data):
    config = {"normalize": {"on_threshold": 0.03}}
    library = sns_fast.normalize(data / "aku-rli/singles", config=config)
    audit = sns_fast.audit(library, data / "aku-rli/pairs")
    assert (audit.outliers, audit.mixtures.mixtures) == ([], 149)
    assert len(audit.mixtures.combinations) == 15
    assert audit.mixtures.residual < 0.03
    assert "laptop" in audit.mixtures.combinations[0].labels


def test_the_command_prints_tables_and_writes_one_page(cli, tmp_path):
    sources = singles(KINDS | {"heater": 11 * np.cos(ANGLE)})
    sources[8] = replace(sources[8], label="laptop", device="<b>&$x^$")
    sns_fast.normalize(sources, tmp_path / "lab.zarr")
    mixtures(tmp_path / "pairs", [("fan+lamp", "", KINDS["fan"] + KINDS["lamp"])])
    text = cli("audit", "lab.zarr", "pairs")
    assert re.search(r"recording 8 +laptop +38 +[\d.]+ +fan", text)
    assert re.search(r"fan \+ lamp +1 +116 +11\d ", text)
    assert text.endswith("lab-audit.html\n")
    page = (tmp_path / "lab-audit.html").read_text("utf-8")
    links = re.findall(r'(?:src|href)="(.{15})', page)
    assert links == ["data:image/png;"] * 5
    assert "&lt;b&gt;&amp;" in page
    assert "<b>" not in page

    (tmp_path / "mine.html").write_text("mine")
    assert "--overwrite" in cli("audit", "lab.zarr", "--out", "mine.html", status=1)
    assert (tmp_path / "mine.html").read_text() == "mine"
    assert "written as .html" in cli("audit", "lab.zarr", "--out", "a.csv", status=1)
    assert "this is a store" in cli("audit", "lab.zarr", "lab.zarr", status=1)
    mixtures(tmp_path / "other", [("saw+drill", "", KINDS["fan"])])
    assert "no single of drill or saw" in cli("audit", "lab.zarr", "other", status=1)


def test_a_data_set_is_audited_without_torch_and_says_that_it_is_simulated(store, tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None; from sns_cli.main import main; "
        "main(['audit', sys.argv[1], '--json', '--out', sys.argv[2]])"
    )
    command = [sys.executable, "-c", script, store, tmp_path / "a.html"]
    report = json.loads(subprocess.check_output(command))
    assert report["simulated"]
    assert len(report["labels"]) == 16
    assert "(simulated)" in (tmp_path / "a.html").read_text("utf-8")
