from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from tests.support.signals import recordings


def sides_of(dataset, label):
    of_label = dataset.library.label == dataset.labels.index(label)
    return np.bincount(dataset.signature_split[of_label], minlength=3).tolist()


@given(
    devices=st.lists(st.integers(1, 6), max_size=3),
    takes=st.integers(1, 3),
    seed=st.integers(0, 2**32),
    by=st.sampled_from(["device", "recording"]),
    shared=st.booleans(),
)
def test_no_device_or_signature_is_in_two_splits(devices, takes, seed, by, shared):
    sources = recordings({"base": 7} | dict(zip("abc", devices, strict=False)), takes)
    if shared:
        sources = [replace(source, device=source.device[-1]) for source in sources]
    dataset = sns_fast.plan(sources, seed=seed, split_by=by, examples=300)
    used = [np.setdiff1d(split.recipes().signature, -1) for split in dataset.values()]
    if by == "device":
        used = [np.unique(dataset.library.device[signatures]) for signatures in used]
    assert all(map(len, used))
    assert len(np.unique(np.concatenate(used))) == sum(map(len, used))
    assert all(sides_of(dataset, label)[0] for label in dataset.labels)


def test_shares_are_60_10_30_and_small_labels_go_to_training_first(tmp_path):
    sources = recordings({"one": 1, "two": 2, "three": 3, "ten": 10, "twenty": 20}, takes=2)
    summary = sns_fast.generate(tmp_path / "s", sources, dry_run=True)
    assert {name: list(label.signatures.values()) for name, label in summary.by_label.items()} == {
        "one": [2, 0, 0],
        "two": [2, 0, 2],
        "three": [2, 2, 2],
        "ten": [12, 2, 6],
        "twenty": [24, 4, 12],
    }
    assert "In train only, for lack of devices: one." in summary.notes
    assert "In train and test only, for lack of devices: two." in summary.notes


def test_by_recording_one_device_serves_every_split():
    dataset = sns_fast.plan(recordings({"fan": 1}, takes=30), split_by="recording")
    assert sides_of(dataset, "fan") == [18, 3, 9]


def test_letter_case_does_not_make_another_device():
    sources = recordings({"fan": 5}, takes=2)
    sources[1::2] = [replace(source, device=source.device.upper()) for source in sources[1::2]]
    dataset = sns_fast.plan(sources)
    names = [recording.device.lower() for recording in dataset.library.kept]
    assert len(set(zip(names, dataset.signature_split, strict=True))) == 5
    assert dataset.library.devices == [f"fan{number}" for number in range(5)]


def test_devices_that_share_a_recording_stay_together():
    sources = recordings({"fan": 6}, takes=2)
    sources.append(replace(sources[0], device="fan5"))
    library = sns_fast.normalize(sources)
    twins = np.isin(library.device, [0, 5])
    seen = set()
    for seed in range(20):
        (side,) = set(sns_fast.plan(library, seed=seed).signature_split[twins])
        seen.add(side)
    assert len(seen) > 1


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (recordings({"a": 2, "b": 1}), "validation split would be empty"),
        (recordings({"a": 1}), "test split would be empty"),
        ([replace(r, device=None) for r in recordings({"a": 5})], "names no device"),
    ],
)
def test_an_impossible_split_stops_before_any_file_is_read(sources, cause):
    stages = []
    with pytest.raises(sns_fast.ConfigError, match=f"{cause}.*--split-by recording"):
        sns_fast.plan(sources, progress=lambda *call: stages.append(call))
    assert not stages


def test_a_split_emptied_by_dropped_recordings_stops_too():
    sources = recordings({"a": 3})
    sources[0] = replace(sources[0], current=sources[0].current * 0)
    with pytest.raises(sns_fast.ConfigError, match="--split-by recording"):
        sns_fast.plan(sources)


def test_a_split_with_no_share_is_left_out():
    dataset = sns_fast.plan(recordings({"a": 2}), config={"split": {"fractions": [0.7, 0, 0.3]}})
    assert list(dataset) == ["train", "test"]


@pytest.mark.parametrize("by", ["device", "recording"])
def test_an_empty_split_names_the_recordings_that_were_dropped(by):
    sources = recordings({"a": 8})
    sources[2:] = [replace(source, voltage=source.voltage / 10) for source in sources[2:]]
    cause = r"6 of 8 recordings were dropped \(6 not mains voltage\); for example .*check the scale"
    with pytest.raises(sns_fast.ConfigError, match=cause):
        sns_fast.plan(sources, split_by=by)
    with pytest.raises(sns_fast.ConfigError, match=cause):
        sns_fast.plan(sns_fast.normalize(sources), split_by=by)


def test_an_empty_split_names_devices_that_are_one():
    sources = recordings({"a": 3}, takes=2)
    with pytest.raises(sns_fast.ConfigError, match="some devices share a recording"):
        sns_fast.plan([*sources, replace(sources[0], device="a1")])


def test_too_few_labels_or_devices_name_what_was_dropped_or_is_absent(tmp_path):
    sources = recordings({"a": 3, "b": 3})
    sources[3:] = [replace(source, current=source.current / 100) for source in sources[3:]]
    with pytest.raises(sns_fast.ConfigError, match=r"3 of 6 .*\(3 no load\).*only 1 label"):
        sns_fast.plan(sources, config={"mix": {"loads": [2]}})
    (tmp_path / "0.wav").touch()
    rows = "".join(f"{number}.wav,fan,{number}\n" for number in range(5))
    (tmp_path / "manifest.csv").write_text(f"file,label,device\n{rows}")
    with pytest.raises(sns_fast.ConfigError, match=r"4 listed recording\(s\) are absent"):
        sns_fast.plan(tmp_path)
