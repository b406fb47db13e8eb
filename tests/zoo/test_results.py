"""A result offers its tables and saves itself."""

import numpy as np
import pytest

import sns_models
from sns_fast.toolkit import to_html, to_text
from sns_models.waveforms.figures import draw_by_loads
from sns_models.waveforms.rows import LoadsScore
from tests.zoo.conftest import home


def test_the_terminal_and_the_report_show_the_same_explained_tables(models, run, tmp_path):
    scores = sns_models.evaluate(run, report=False)
    scores.save(tmp_path / "scores.html")
    assert scores.report == str(tmp_path / "scores.html")
    page, printed = (tmp_path / "scores.html").read_text(), models("evaluate", run)
    for table in scores.tables():
        assert all(column.meaning for column in table.columns)
        assert to_text(table) in printed
    for table in scores.tables()[:3]:  # the page lists more confusions
        assert to_html(table) in page


def test_a_timeline_saves_what_the_command_writes_and_spares_other_files(run, tmp_path):
    recording = tmp_path / "home.csv"
    np.savetxt(recording, np.column_stack(home([("fan", 0, 1)], seconds=1)), delimiter=",")
    timeline = sns_models.predict(run, recording, tmp_path / "first.csv", rate=8000)
    timeline.save(tmp_path / "second.csv")
    assert (tmp_path / "second.csv").read_text() == (tmp_path / "first.csv").read_text()
    with pytest.raises(sns_models.RunError, match="the input itself"):
        timeline.save(recording, overwrite=True)
    with pytest.raises(sns_models.RunError, match=r"one of \.csv"):
        timeline.save(tmp_path / "timeline.txt")


def test_a_run_gives_its_facts_by_their_type(run):
    loaded = sns_models.load_run(run)
    assert loaded.facts_as(sns_models.WaveformFacts).labels == ["fan", "kettle", "laptop"]
    with pytest.raises(sns_models.RunError, match="another kind of data"):
        loaded.facts_as(sns_models.PowerFacts)


def test_a_run_says_in_plain_words_how_it_was_trained_and_scored(run):
    loaded = sns_models.load_run(run)
    trained, meaning, *_ = loaded.summary()
    assert "(1 x CPU, float32)" in trained
    assert "mean F1" in meaning
    assert loaded.to_json()["hardware"] == "1 x CPU, 32-true"


def test_a_single_number_of_loads_does_not_fill_its_picture():
    score = LoadsScore(examples=9, f1=0.8, baseline_f1=0.4, steady_f1=None)
    (axes,) = draw_by_loads({2: score}, "model").axes
    left, right = axes.get_xlim()
    assert left < 2 < right
    assert axes.patches[0].get_width() < (right - left) / 5
