import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

import sns_fast
from sns_fast.reports import citations
from tests.support.manual import ROOT
from tests.support.signals import arrays_of, files_of, load, recordings, write_audio

ODD = "-a $(b) `c` <d> |*e*_'```"
FEW = {"devices": 3, "recordings": 1}


def write_lab(folder, labels=("fan", "kettle", "lamp"), amps=1.0):
    rows = ["file,label,device,voltage_scale,current_scale"]
    for number in range(3 * len(labels)):
        voltage, current = load(amps=amps + number / 8, rate=4000, seconds=1.2)
        voltage += 5 * np.cos(2 * np.pi * 150 * np.arange(len(voltage)) / 4000)
        write_audio(folder / f"{number}.wav", [voltage / 400, current / 20], 4000)
        rows.append(f"{number}.wav,{labels[number // 3]},{folder.name} {amps} {number},400,20")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def tokens_of(card):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(card)


def text_of(card):
    """What a reader sees outside the blocks of code."""
    inline = [token for token in tokens_of(card) if token.type == "inline"]
    return "\n".join("".join(part.content for part in token.children) for token in inline)


@pytest.fixture
def remake(cli, tmp_path, monkeypatch):
    """Does what a store's card says in an empty folder, and returns the card's text and store."""

    def run(store, sources=None):
        cli("info", store, "--card", tmp_path / "card.md")
        card, folder = (tmp_path / "card.md").read_text("utf-8"), tmp_path / "elsewhere"
        assert str(tmp_path) not in card
        text = text_of(card)
        for name, source in (sources or {}).items():
            assert name in text.partition("Making it again")[2]
            shutil.copytree(source, folder / name)
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        *configs, script = [token.content for token in tokens_of(card) if token.type == "fence"]
        for name, config in zip(re.findall("Save this as (.*):", text), configs, strict=True):
            Path(name).write_text(config, "utf-8")
        for line in script.splitlines():
            program, *words = shlex.split(line)
            assert program == "sns-fast"
            cli(*words, *(() if words[0] == "power" else ("--workers", 1)))
        return text, folder / words[words.index("--out") + 1 if "--out" in words else 1]

    return run


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "paper", "seed": 7, "split_by": "device", "recipes_only": True},
        {"split_by": "recording", "config": {"mix": {"labels": ["fan", "lamp"], "loads": [2, 1]}}},
        {"config": {"split": {"folds": 3, "fold": 2, "pins": {"train": ["lab 1.0 0"]}}}},
    ],
)
def test_the_card_makes_a_data_set_again(remake, tmp_path, options):
    lab = write_lab(tmp_path / "lab")
    sns_fast.generate("set.zarr", lab, examples=20, workers=1, **options)
    text, again = remake("set.zarr", {"lab": lab})
    assert files_of(again) == files_of(tmp_path / "set.zarr")
    assert "makes the store again bit for bit" in text
    assert sns_fast.open_dataset(again).fingerprint in text
    assert "does not say who recorded lab" in text
    assert not re.search("PLAID|WHITED|COOLL|simulated recordings", text)


def test_several_sources_keep_their_names_as_text(remake, tmp_path):
    labs = [write_lab(tmp_path / side / ODD, amps=amps) for side, amps in (("a", 1), ("b", 3))]
    config = {"simulator": FEW, "normalize": {"max_duration": 1.0}, "mix": {"window": 1.0}}
    sns_fast.generate(tmp_path / ODD, [*labs, "simulated"], config=config, examples=10, workers=1)
    text, again = remake(tmp_path / ODD, {ODD: labs[1], f"2/{ODD}": labs[0]})
    assert files_of(again) == files_of(tmp_path / ODD)
    assert text.startswith(f"Data card: {ODD}\n")
    assert "measured and simulated recordings" in text
    inline = [t for t in tokens_of(sns_fast.data_card(again)) if t.type == "inline"]
    kinds = {part.type for t in inline if "$" in t.content for part in t.children}
    assert kinds == {"text"}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_library_in_between_is_made_again_with_its_own_settings(remake, tmp_path, preset):
    lab, more = write_lab(tmp_path / "lab"), write_lab(tmp_path / "more", ["drill"], 4)
    sns_fast.normalize(lab, "mine.zarr", config={"synonyms": {"lamp": "bulb"}}, workers=1)
    sns_fast.generate("set.zarr", ["mine.zarr", more], preset=preset, examples=20, workers=1)
    _, again = remake("set.zarr", {"lab": lab, "more": more})
    assert files_of(again) == files_of(tmp_path / "set.zarr")


def test_a_library_has_a_card_too(remake, tmp_path):
    lab = write_lab(tmp_path / "lab")
    config = {"seed": 3, "mix": {"window": 60.0}, "normalize": {"rate": 2000}}
    sns_fast.normalize(lab, "mine.zarr", config=config, workers=1)
    text, again = remake("mine.zarr", {"lab": lab})
    assert files_of(again) == files_of(tmp_path / "mine.zarr")
    assert "A library of the signatures of 9 measured recordings" in text


def test_a_store_of_arrays_is_its_own_source(remake, tmp_path):
    sns_fast.generate("set.zarr", recordings({"a": 3, "b": 3}), examples=10, workers=1)
    text, again = remake("set.zarr", {"set.zarr": tmp_path / "set.zarr"})
    assert "since some were arrays" in text
    assert files_of(again) == files_of(tmp_path / "set.zarr")


@pytest.mark.parametrize("version", [1, 2])
def test_a_released_store_is_made_again_with_its_old_behaviour(remake, tmp_path, version):
    shutil.unpack_archive(ROOT / f"tests/fixtures/format-{version}.zip", tmp_path)
    text, again = remake("dataset.zarr")
    assert "simulated recordings" in text
    assert ("cannot be made again bit for bit, since it has format 1" in text) == (version == 1)
    # The fixture's processor may have rounded a few samples the other way.
    old, new = arrays_of(tmp_path / "dataset.zarr"), arrays_of(again)
    assert old.keys() == new.keys()
    for path, values in old.items():
        np.testing.assert_allclose(new[path], values, rtol=1e-4, atol=2e-3, err_msg=path)


def test_a_setting_that_toml_lacks_is_owned_up_to(tmp_path):
    config = {"preset": "paper", "normalize": {"max_duration": None}, "mix": {"examples": 10}}
    sns_fast.generate(tmp_path / "s", write_lab(tmp_path / "lab"), config=config, workers=1)
    assert "cannot be made again bit for bit, since it has a setting of None" in text_of(
        sns_fast.data_card(tmp_path / "s")
    )


def test_the_card_makes_household_power_again(remake, tmp_path):
    (tmp_path / "meters").mkdir()
    rows = [f"{1_400_000_000 + 10 * n},{100 + n % 7},{n % 5}" for n in range(500)]
    (tmp_path / "meters/flat.csv").write_text("\n".join(["time,aggregate,fan", *rows]))
    options = {"period": 120, "seed": 4, "config": {"days": 2}, "houses": ["flat", 2]}
    sns_fast.import_power(["meters", "simulated"], "homes.zarr", **options)
    text, again = remake("homes.zarr", {"sources": tmp_path / "meters"})
    assert files_of(again) == files_of(tmp_path / "homes.zarr")
    assert "2 measured and simulated house(s)" in text
    assert "does not say who recorded flat." in text
    assert not re.search("UK-DALE|REFIT|REDD", text)


@pytest.mark.parametrize("of_arrays", [False, True])
def test_the_card_makes_homes_again(remake, tmp_path, of_arrays):
    sns_fast.import_power("simulated", "days.zarr", config={"days": 2}, houses=[1])
    lab = write_lab(tmp_path / "lab")
    sources = recordings({"fan": 3, "kettle": 3}) if of_arrays else lab
    options = {"schedule": "days.zarr", "homes": 1, "days": 0.002, "workers": 1}
    sns_fast.generate_homes("homes.zarr", sources, **options)
    schedule = f"schedule-{sns_fast.open_households('days.zarr').fingerprint[:8]}.zarr"
    given = {"homes.zarr": tmp_path / "homes.zarr"} if of_arrays else {"lab": lab}
    text, again = remake("homes.zarr", given | {schedule: tmp_path / "days.zarr"})
    old, new = files_of(tmp_path / "homes.zarr"), files_of(again)
    assert [key for key in old if old[key] != new[key]] == (["zarr.json"] if of_arrays else [])
    assert ("makes the store again bit for bit" in text) != of_arrays
    assert "follow the days of simulated houses" in text


def test_only_the_published_sets_that_were_used_are_cited(data, tmp_path):
    config = {"split": {"by": "recording", "fractions": [1, 0, 0]}}
    sns_fast.generate(tmp_path / "a", data / "plaid", config=config, examples=10, workers=1)
    sns_fast.import_power(data / "redd", tmp_path / "b")
    for store, used in (("a", "PLAID 2014"), ("b", "REDD")):
        card = sns_fast.data_card(tmp_path / store)
        assert [name for name, work in citations.SETS.items() if work.title in card] == [used]


def test_the_citations_are_those_of_the_manual():
    page = (ROOT / "docs/citing.md").read_text("utf-8")
    for work in (citations.SNS, citations.THRESHOLDING, *citations.SETS.values()):
        assert f"| {work.markdown()} | {work.licence}".rstrip() in page


def test_a_card_replaces_only_an_earlier_card(cli, store):
    Path("card.md").write_text("mine")
    assert "--overwrite" in cli("info", store, "--card", "card.md", status=1)
    assert Path("card.md").read_text() == "mine"
    cli("info", store, "--card", "card.md", "--overwrite")
    assert cli("info", store, "--card", "card.md", "--json")["kind"] == "dataset"
    refusal = cli("info", store, "--card", store / "zarr.json", "--overwrite", status=1)
    assert "never replaced" in refusal
