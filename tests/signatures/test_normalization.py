import tracemalloc

import numpy as np
import pytest

import sns_fast
from tests.support.signals import load, mains_angle, normalize_one, phasors, watts, write_audio

WATTS = 230 * 2 * np.cos(0.5)
ANGLE = mains_angle()
VOLTAGE, CURRENT = load()


def between(begin, end):
    return (np.arange(20_000) >= begin * 10_000) & (np.arange(20_000) < end * 10_000)


def test_signatures_lie_on_the_grid_with_no_negative_zero(library):
    steps = library.current * 2**13
    assert np.array_equal(steps, np.round(steps))
    assert not np.signbit(library.current[library.current == 0]).any()


@pytest.mark.parametrize(
    ("third", "tenth", "reason"), [(0.09, 0, None), (0.11, 0, "voltage THD"), (0.05, 0.15, None)]
)
def test_thd_counts_harmonics_2_to_9(third, tenth, reason):
    voltage = 325 * (np.cos(ANGLE) + third * np.cos(3 * ANGLE) + tenth * np.cos(10 * ANGLE))
    assert normalize_one(voltage, CURRENT)[0].reason == reason
    assert normalize_one(voltage, CURRENT, max_thd=0.04)[0].reason == "voltage THD"


def test_everything_from_the_first_active_cycle_to_the_last_is_kept():
    _, cycles = normalize_one(VOLTAGE, CURRENT * (between(0.3, 0.8) | between(1.2, 1.7)))
    assert len(cycles) in (70, 71)
    assert not cycles[28:43].any()


def test_the_threshold_applies_before_scaling():
    _, cycles = normalize_one(*load(amps=0.12, volts=120))
    assert cycles.std() == pytest.approx(0.12 * 120 / 220, rel=0.01)
    assert normalize_one(*load(amps=0.095, volts=250))[0].reason == "no load"


def test_the_minimum_duration_applies_after_the_change_of_frequency():
    assert len(normalize_one(*load(frequency=60, seconds=0.9))[1]) == 53
    assert normalize_one(*load(frequency=50, seconds=0.9))[0].reason == "too short"
    assert normalize_one(*load(frequency=60, seconds=0.7))[0].reason == "too short"


def test_the_reference_grid_can_be_set():
    _, cycles = normalize_one(VOLTAGE, CURRENT, frequency=60, rate=6000, voltage=170)
    assert cycles.shape[1] == 100
    assert phasors(cycles).mean().real * 170 / 2 == pytest.approx(WATTS, rel=1e-3)


def test_power_is_kept_in_every_cycle_of_a_sag():
    sag = np.where(between(1, 2), 0.9, 1)
    _, cycles = normalize_one(VOLTAGE * sag, CURRENT * sag)
    assert watts(cycles[:45]) == pytest.approx(WATTS, rel=1e-3)
    assert watts(cycles[-45:]) == pytest.approx(0.81 * WATTS, rel=1e-3)


def test_a_reversed_probe_is_corrected():
    outcome, cycles = normalize_one(VOLTAGE, -CURRENT)
    assert outcome.marks == ("reversed probe",)
    assert np.array_equal(cycles, normalize_one(VOLTAGE, CURRENT)[1])


@pytest.mark.parametrize(("low", "high"), [(-2.5, 2.5), (-9, 2.7), (-2.7, 9)])
def test_a_clipped_current_is_kept_and_marked(low, high):
    assert "clipped" in normalize_one(VOLTAGE, CURRENT.clip(low, high))[0].marks


@pytest.mark.parametrize("on", [1, 0.3])
def test_a_current_far_past_the_sensors_range_is_dropped(on):
    current = CURRENT * (np.arange(len(CURRENT)) < on * len(CURRENT))
    outcome, _ = normalize_one(VOLTAGE, current.clip(-1, 1), min_duration=0.5)
    assert outcome.reason == "sensor saturated"


def test_a_coarsely_quantised_crest_is_not_clipping():
    voltage, current = load(amps=0.15, rate=30_000)
    assert normalize_one(voltage, current.round(2), 30_000)[0].marks == ()


def test_swapped_channels_are_corrected():
    outcome, cycles = normalize_one(CURRENT, VOLTAGE)
    assert outcome.marks == ("swapped channels",)
    assert np.array_equal(cycles, normalize_one(VOLTAGE, CURRENT)[1])


@pytest.mark.parametrize(
    ("voltage", "current", "rate", "reason", "detail"),
    [
        (VOLTAGE, np.where(between(1, 1.001), np.nan, CURRENT), 10_000, "not finite", "1.000 s"),
        (np.where(between(1, 1.001), np.inf, VOLTAGE), CURRENT, 10_000, "not finite", "voltage"),
        (VOLTAGE * ~between(1, 1.2), CURRENT, 10_000, "voltage dropout", "0%"),
        (VOLTAGE * ~between(1, 1.01), CURRENT, 10_000, "voltage dropout", "1.0"),
        (VOLTAGE * ~between(0, 1.3), CURRENT, 10_000, "voltage dropout", "0%"),
        (VOLTAGE * 0, CURRENT, 10_000, "not mains voltage", "0 V"),
        (VOLTAGE / 1000, CURRENT, 10_000, "not mains voltage", "scale"),
        (VOLTAGE, CURRENT, 20_000, "wrong sample rate", "100.0 Hz"),
        (VOLTAGE, CURRENT, 8000, "wrong sample rate", "40.0 Hz"),
        (VOLTAGE[::40], CURRENT[::40], 250, "wrong sample rate", "fewer"),
        (VOLTAGE, CURRENT * 1000, 10_000, "current too large", "scale"),
        (VOLTAGE[:300], CURRENT[:300], 10_000, "too short", "0.03 s"),
        (VOLTAGE, 50.0 * (np.arange(20_000) % 13_000 == 3000), 10_000, "too short", "clicks"),
        (VOLTAGE[:0], CURRENT[:0], 10_000, "too short", "empty"),
        (VOLTAGE, np.full(20_000, 0.5), 10_000, "no load", "0.1 A"),
    ],
)
def test_a_fault_gets_a_named_reason(voltage, current, rate, reason, detail):
    outcome, _ = normalize_one(voltage, current, rate)
    assert outcome.reason == reason
    assert detail in outcome.detail


def test_a_wrong_rate_that_looks_like_the_other_grid_does_no_harm():
    assert np.array_equal(
        normalize_one(VOLTAGE, CURRENT, 12_000)[1], normalize_one(VOLTAGE, CURRENT)[1]
    )


def test_lost_samples_are_cut_around():
    lost = between(0.5, 0.503)
    outcome, cycles = normalize_one(VOLTAGE[~lost], CURRENT[~lost])
    assert outcome.marks == ("phase glitch",)
    assert 65 < len(cycles) < 75
    assert np.abs(cycles - cycles[40]).max() < 0.01


HALF_WAVE = 10 * np.maximum(np.cos(ANGLE), 0)
PULSES = 10 * np.maximum(np.cos(ANGLE + 0.2) - 0.9, 0)
BURSTS = CURRENT * (np.floor(ANGLE / np.pi + 0.5) % 3 > 0)


@pytest.mark.parametrize(
    ("current", "offset"),
    [
        (CURRENT, 0.4),
        (CURRENT, -3.0),
        (CURRENT * between(0.5, 2), 0.4),
        (CURRENT + 0.3 * np.cos(2 * ANGLE + 2), 0.1),
        (np.sign(CURRENT), 0.3),
        (HALF_WAVE, 0),
        (HALF_WAVE, 0.4),
        (PULSES, -0.2),
        (np.minimum(10 * np.cos(ANGLE), 0), 0.4),
        (HALF_WAVE + CURRENT, 0),
        ((HALF_WAVE + CURRENT) * between(0.5, 2), -0.4),
        (BURSTS, 0),
        (5 * np.maximum(np.cos(ANGLE - 0.9), 0) + CURRENT / 2, 0),
    ],
)
def test_an_offset_is_removed_and_a_loads_own_dc_is_kept(current, offset):
    _, cycles = normalize_one(VOLTAGE, current + offset)
    gain = 230 * 2**0.5 / 311
    assert cycles[-60:].mean() == pytest.approx(gain * current[-12_000:].mean(), abs=0.02)


def test_duplicates_are_dropped_and_conflicting_labels_are_not_trusted():
    other = load(amps=3)
    library = sns_fast.normalize(
        [
            sns_fast.Recording(VOLTAGE, CURRENT, 10_000, "fan"),
            sns_fast.Recording(VOLTAGE, -CURRENT, 10_000, "Fan"),
            sns_fast.Recording(*other, 10_000, "kettle"),
            sns_fast.Recording(*other, 10_000, "toaster"),
        ]
    )
    assert library.labels == ["fan"]
    assert [o.reason for o in library.recordings] == [None, *["duplicate"] * 3]


def test_with_nothing_usable_the_error_gives_the_reasons():
    with pytest.raises(sns_fast.SourceError, match=r"1 no load.*recording 0"):
        sns_fast.normalize(sns_fast.Recording(VOLTAGE, CURRENT * 0, 10_000, "fan"))


def test_memory_does_not_grow_with_the_raw_files(tmp_path):
    voltage, current = load(rate=96_000, seconds=1.1)
    write_audio(tmp_path / "a.wav", [voltage / 400, current / 10], 96_000)

    def peak(files):
        rows = [f"a.wav,fan,400,{10 + number / 10}" for number in range(files)]
        (tmp_path / "manifest.csv").write_text(
            "\n".join(["file,label,voltage_scale,current_scale", *rows])
        )
        tracemalloc.start()
        library = sns_fast.normalize(tmp_path, workers=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used, library.current.nbytes

    peak(1)
    (few, _), (many, held) = peak(10), peak(100)
    assert many - few < 2 * held


def test_the_real_sets_faults_are_found(real_library):
    def files(test):
        return {o.file for o in real_library.recordings if test(o)}

    assert len(real_library.recordings) == 601 + 880
    assert len(real_library.labels) == 21
    assert len(files(lambda o: o.reason == "duplicate" and o.source == "plaid-currents")) == 5
    assert len(files(lambda o: o.reason == "duplicate" and o.source == "bench")) == 2
    assert files(lambda o: o.label == "nothing") < files(lambda o: o.reason == "no load")
    assert {name.split("/")[1] for name in files(lambda o: "clipped" in o.marks)} == {"microwave"}
    assert "hfhad/water_dispenser/9.flac" in files(lambda o: "phase glitch" in o.marks)
    assert not files(lambda o: "reversed probe" in o.marks or "swapped channels" in o.marks)
