"""Copies of a recording never lie in two splits, and true repeats are never taken for copies."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import sns_fast
from sns_fast.recordings.recognize import open_source
from sns_fast.signatures import copies
from tests.support.signals import mains_angle, recordings

RATE = 4000


def take(seed, *, seconds=2.0, amps=2.0, shape=np.cos, device=None):
    angle = mains_angle(rate=RATE, seconds=seconds, frequency=49.97)
    current = amps * shape(angle) + np.random.default_rng(seed).normal(0, 0.005, len(angle))
    return sns_fast.Recording(325 * np.cos(angle), current, RATE, "a", device or f"device {seed}")


def part(recording, where):
    return replace(recording, voltage=recording.voltage[where], current=recording.current[where])


def halved(recording):
    def half(samples):
        return np.fft.irfft(np.fft.rfft(samples), len(samples) // 2) / 2

    halves = {"voltage": half(recording.voltage), "current": half(recording.current)}
    return part(replace(recording, **halves, rate=recording.rate / 2), slice(50, -50))


FORMS = {
    "a rounded scale": lambda r: replace(r, current=r.current * 1.003, voltage=r.voltage * 0.999),
    "trimmed": lambda r: part(r, slice(100, None)),
    "an excerpt": lambda r: part(r, slice(len(r.current) // 7, -len(r.current) // 7)),
    "the other sign": lambda r: replace(r, current=0.02 - r.current * 1.001),
    "rounded": lambda r: replace(r, current=r.current.round(3), voltage=r.voltage.round(1)),
    "another rate": halved,
}
SHAPES = {
    "linear": np.cos,
    "half-wave": lambda angle: np.maximum(np.cos(angle), 0),
    "every third cycle": lambda angle: (
        np.cos(angle) * (1 + ((angle + np.pi / 2) // (2 * np.pi) % 3 == 0))
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("form", FORMS)
def test_a_copy_is_dropped_and_true_repeats_are_kept(form, shape):
    takes = [take(seed, shape=SHAPES[shape]) for seed in range(6)]
    library = sns_fast.normalize([*takes, replace(FORMS[form](takes[2]), device="other")])
    (dropped,) = library.recordings[6:]
    assert (len(library), dropped.reason) == (6, "duplicate")
    assert dropped.device in ("device 2", "other")


@pytest.mark.parametrize("keys_to_a_task", [50, 2**17])
def test_the_longest_of_many_copies_stays_whatever_their_order(monkeypatch, keys_to_a_task):
    monkeypatch.setattr(copies, "_KEYS_PER_TASK", keys_to_a_task)
    sources = [take(0, seconds=3), take(1)]
    sources += [form(part(sources[0], slice(200, None))) for form in FORMS.values()]
    forwards, backwards = sns_fast.normalize(sources), sns_fast.normalize(sources[::-1])
    assert [outcome.file for outcome in forwards.kept] == ["recording 0", "recording 1"]
    assert np.array_equal(forwards.current, backwards.current)


def test_a_copy_under_another_label_discredits_both():
    sources = [take(0), take(1), replace(FORMS["trimmed"](take(0)), label="b")]
    assert [outcome.file for outcome in sns_fast.normalize(sources).kept] == ["recording 1"]


@pytest.mark.parametrize("label", ["a", "b"])
@pytest.mark.parametrize("scale", [0.8, 10])
def test_a_rescaled_copy_is_kept_beside_its_original(scale, label):
    rescaled = replace(take(0), current=take(0).current * scale, label=label, device="rescaled")
    copied = [FORMS["trimmed"](take(0)), FORMS["trimmed"](rescaled)]
    library = sns_fast.normalize([*map(take, range(6)), rescaled, *copied])
    assert [outcome.file for outcome in library.recordings[7:]] == ["recording 7", "recording 8"]
    for by in ("device", "recording"):
        for seed in range(5):
            splits = sns_fast.plan(library, split_by=by, seed=seed).signature_split
            assert splits[0] == splits[6]


@pytest.mark.parametrize("rate", [2000, 10_000])
@pytest.mark.parametrize("ripple", [0, 0.05])
def test_noiseless_loads_of_one_shape_are_distinct(rate, ripple):
    angle = mains_angle(rate=rate, frequency=60, seconds=3, phase=0)
    level = 1 + ripple * np.sin(angle / 18)
    shapes = [SHAPES["half-wave"](angle), np.cos(angle) * ((angle + np.pi / 2) % np.pi > 1.2)]
    sources = [
        sns_fast.Recording(170 * np.cos(angle), amps * level * shape, rate, "a")
        for amps in (1, 1.02, 2, 7.3)
        for shape in shapes
    ]
    assert len({outcome.signature_digest for outcome in sns_fast.normalize(sources).kept}) == 8


def test_a_copy_is_known_across_libraries_and_in_a_short_capture():
    libraries = [sns_fast.normalize(take(0)), sns_fast.normalize(FORMS["trimmed"](take(0)))]
    assert len(sns_fast.normalize(libraries)) == 1
    dataset = sns_fast.plan(list(map(take, range(3))))
    assert len(sns_fast.normalize([dataset.library, FORMS["trimmed"](take(0))])) == 3
    screens = [take(seed, seconds=0.2) for seed in range(4)]
    assert len(sns_fast.normalize([*screens, FORMS["a rounded scale"](screens[0])])) == 4


@pytest.mark.parametrize("by", ["device", "recording"])
def test_overlapping_excerpts_are_kept_in_one_split(by):
    whole = take(99, seconds=5)
    excerpts = [
        replace(part(whole, slice(n * RATE, (n + 2) * RATE)), device=str(n)) for n in range(4)
    ]
    library = sns_fast.normalize(sns_fast.normalize([*excerpts, *map(take, range(5))]))
    assert len(library) == 9
    for seed in range(5):
        assert len(set(sns_fast.plan(library, split_by=by, seed=seed).signature_split[:4])) == 1


def test_the_devices_of_a_copy_and_its_original_stay_together():
    sources = [take(seed, device=f"fan{seed // 2}") for seed in range(12)]
    library = sns_fast.normalize([*sources, replace(FORMS["trimmed"](sources[0]), device="fan5")])
    for seed in range(10):
        splits = sns_fast.plan(library, seed=seed).signature_split
        assert len(set(splits[np.isin(library.device, [0, 5])])) == 1


def test_made_up_loads_with_one_noise_or_none_are_distinct():
    shapes = [np.cos, lambda angle: np.cos(angle - 0.3), SHAPES["half-wave"]]
    sources = [take(0, amps=amps, shape=shape) for amps in (2, 2.05, 3) for shape in shapes]
    library = sns_fast.normalize(sources + recordings({"b": 3}, takes=3))
    assert len({outcome.signature_digest for outcome in library.kept}) == 18


def test_loads_that_resemble_each_other_cost_a_few_comparisons_each(monkeypatch):
    calls, coherence = [], copies.coherence
    monkeypatch.setattr(copies, "coherence", lambda *pair: calls.append(1) or coherence(*pair))
    sources = [take(0, seconds=1.2, amps=1.02**n, device=str(n)) for n in range(60)]
    assert len(sns_fast.normalize(sources)) == 60
    assert 0 < len(calls) <= 3 * 60


def test_real_repeats_stay_apart(real_library, library, data):
    config = {"normalize": {"on_threshold": 0.03}}
    singles = sns_fast.normalize(data / "aku-rli/singles", config=config)
    for each, duplicates in ((real_library, 7), (singles, 0), (library, 0)):
        assert Counter(outcome.reason for outcome in each.recordings)["duplicate"] == duplicates
        assert len({outcome.signature_digest for outcome in each.kept}) == len(each)


def test_copies_of_real_recordings_are_found(data):
    sources = []
    for entry in open_source(data / "bench").entries[30::20]:
        read = entry.read()
        channels = read.voltage * read.voltage_scale, read.current * read.current_scale
        sources.append(sns_fast.Recording(*channels, read.rate, entry.label))
    copied = [FORMS["trimmed"](FORMS["a rounded scale"](source)) for source in sources]
    assert len(sns_fast.normalize(sources + copied)) == len(sns_fast.normalize(sources)) > 25
