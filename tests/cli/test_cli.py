import subprocess
import sys

import numpy as np
import pytest

import sns_fast
from tests.support.signals import load, write_audio

QUICK = "[simulator]\ndevices = 3\nrecordings = 1\n[mix]\nwindow = 1.0\n"


def test_generate_info_verify_and_plot(cli, tmp_path):
    (tmp_path / "quick.toml").write_text("\ufeff" + QUICK.replace("\n", "\r\n"), encoding="utf-8")
    output = cli("generate", "demo.zarr", "--config", "quick.toml", "--examples", 50, "--seed", 3)
    assert "simulated" in output
    assert "generating: 60 of 60" in output
    report = cli("info", "demo.zarr", "--json")
    assert [split["examples"] for split in report["splits"].values()] == [50, 5, 5]
    assert (report["seed"], report["config"]["mix"]["window"]) == (3, 1)
    assert cli("verify", "demo.zarr", "--json")["ok"]
    assert cli("plot", "demo.zarr", "--example", 2) == "demo-train-2.png\n"
    cli("plot", "demo.zarr", "--label", "Water Kettle", "--out", "pictures/kettle.svg")
    assert (tmp_path / "demo-train-2.png").read_bytes().startswith(b"\x89PNG")
    assert "kettle" in (tmp_path / "pictures/kettle.svg").read_text()

    (tmp_path / "demo.zarr/test/current/c/0/0").unlink()
    assert "test/current/c/0/0: the shard is missing" in cli("verify", "demo.zarr", status=1)
    assert "repaired" in cli("verify", "demo.zarr", "--repair")


def test_the_summary_accounts_for_every_recording(cli, tmp_path):
    rows = ["file,label,device,voltage_scale,current_scale", "gone.wav,fan,x,1,1"]
    for name, label, signal in (
        ("a", "fan", load(amps=1)),
        ("b", "fan", load(amps=-2)),
        ("c", "blender", load(seconds=0.7)),
    ):
        write_audio(tmp_path / f"lab/{name}.wav", [signal[0] / 400, signal[1] / 10])
        rows.append(f"{name}.wav,{label},[red]$\\x$,400,10")
    (tmp_path / "lab/manifest.csv").write_text("\n".join(rows))
    output = cli("normalize", "lab", "--out", "lab.zarr")
    for note in (
        "blender was lost whole: all its recordings were dropped (1 too short)",
        "1 listed recording(s) are absent",
        "reversed",
    ):
        assert note in output
    report = cli("info", "lab.zarr", "--json")
    assert report["by_label"]["blender"]["dropped"] == {"too short": 1}
    assert (report["kept"], report["lost_labels"]) == (2, ["blender"])
    assert "too short: on for 0.68 s" in cli("info", "lab.zarr", "--recordings")
    cli("plot", "lab.zarr")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[mix]\nwindw = 2", "mix: unknown key 'windw': did you mean 'window'?"),
        ("window = 2", "the key 'window' belongs under [mix]"),
        ("[mix]\nwindow = 0.25", "whole mains cycles: try 0.26"),
        ("[mix]\nwindow = 1e5", "limit"),
        ("[mix]\nloads = [0]", "mix.loads.0: Input should be greater than or equal to 1"),
        ("[normalize]\nrate = 4001", "whole number"),
        ("[split]\nfractions = [60, 10, 30]", "add up to 1"),
        ("preset = 'paper'\n[mix]\nloads = {1 = 1, 2 = 3}", "without weights"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_bad_config_gets_one_line(cli, tmp_path, config, cause):
    (tmp_path / "bad.toml").write_text(config)
    (line,) = cli("generate", "out.zarr", "--config", "bad.toml", status=1).splitlines()
    assert line.startswith("Error: bad.toml: ")
    assert cause in line
    assert not (tmp_path / "out.zarr").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("info", "nowhere"), "nowhere: not a store"),
        (("generate", "out", "--source", "nowhere"), "nowhere: No such file"),
        (("generate", "out", "--config", "no.toml"), "no.toml: No such file"),
        (("plot", "store.zarr", "--example", 100), "has 100"),
        (("plot", "store.zarr", "--split", "val"), "validation"),
        (("plot", "store.zarr", "--label", "frdge"), "did you mean 'fridge'"),
        (("plot", "store.zarr", "--out", "a.xyz"), "a.xyz: a picture"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(cli, store, arguments, cause):
    assert cause in cli(*arguments, status=1)


def test_the_plot_shows_the_example_and_each_load(store):
    train = sns_fast.open_dataset(store)["train"]
    figure = sns_fast.plot(store, example=4)
    drawn = [axes.lines[0].get_ydata() for axes in figure.axes if axes.lines]
    assert np.array_equal(drawn, [train[4].current, *train.loads(4).values()])
    assert figure.axes[1].images[0].get_array().mean(axis=1).argmax() * 10 == 50
    assert "simulated" in figure.get_suptitle()


def imported_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_loads_nothing_heavy_and_the_library_no_click_or_torch():
    assert not imported_by("from sns_cli.main import main; main(['--help'])") & {
        "numpy",
        "numba",
        "rich",
    }
    assert not imported_by("from sns_fast import *") & {"click", "torch", "sns_cli", "sns_models"}


def test_the_real_sets_under_the_paper_preset(cli, data):
    sources = ["--source", data / "bench", "--source", data / "plaid-currents"]
    report = cli("generate", "real.zarr", *sources, "--preset", "paper", "--recipes-only", "--json")
    assert report["lost_labels"] == ["charger", "nothing"]
    for split, most in zip(report["splits"].values(), (120_000, 36_295, 108_912), strict=True):
        assert 0.97 * most < split["examples"] <= most
    assert "--split-by recording" in cli(
        "generate", "no.zarr", "--source", data / "bench", status=1
    )
