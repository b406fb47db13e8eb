"""One table, as text and as HTML."""

import numpy as np
import pytest

import sns_fast
from sns_fast.reports.tables import Column, Table, to_html, to_text

COLUMNS = [
    Column("label"),
    Column("power", "The mean of <all>.", unit="W", format=",.1f"),
    Column("count"),
    Column("F1"),
]
ROWS = [["[bold]<b>", 1234.56, np.int64(12_000), np.float32(0.5)], ["fan", None, 3, 1.0]]
TABLE = Table("Loads & more", COLUMNS, ROWS, ["A note."])


def test_text_aligns_numbers_right_and_reads_no_markup():
    assert to_text(TABLE).splitlines() == [
        "Loads & more",
        "label      power (W)   count     F1",
        "-----------------------------------",
        "[bold]<b>    1,234.6  12,000  0.500",
        "fan                        3  1.000",
        "A note.",
    ]


def test_html_escapes_all_text_and_explains_the_columns():
    html = to_html(TABLE)
    assert "<h2>Loads &amp; more</h2>" in html
    assert '<td class="text">[bold]&lt;b&gt;</td><td>1,234.6</td><td>12,000</td>' in html
    assert "<dl><dt>power (W)</dt><dd>The mean of &lt;all&gt;.</dd></dl>" in html


def test_a_table_without_rows_is_its_title_and_notes():
    empty = Table("Outliers", COLUMNS, [], ["There are none."])
    assert to_text(empty) == "Outliers\nThere are none."
    assert "<table>" not in to_html(empty)


def test_a_shortened_table_says_so():
    assert TABLE.head(2) is TABLE
    assert "fan" not in to_text(TABLE.head(1))
    assert "1 of 2 rows" in to_text(TABLE.head(1))


def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="shorter"):
        Table("", COLUMNS, [["fan"]]).cells()


def test_thresholds_are_shown_although_one_appliance_has_no_later_readings():
    levels = {"off_power": 1, "on_power": 90, "intrinsic_error": 3, "on_share": 0.25}
    fitted = {"threshold": 50, "min_off": 90, "min_on": 60, **levels}
    appliances = {
        "fan": {"mp": fitted | {"later_on_share": None}},
        "fridge": {"mp": fitted | {"later_on_share": 0.5}},
    }
    report = sns_fast.ThresholdReport(
        houses=[], simulated=False, appliances=appliances, centroids={}
    )
    fan, fridge = report.tables()[0].cells()
    assert fan == ["fan", "mp", "50.0", "90", "60", "1.0", "90.0", "3.00", "25.00%", ""]
    assert fridge[-1] == "50.00%"


def test_a_date_stays_on_one_line_of_a_page():
    page = to_html(Table("", [Column("day"), Column("device")], [["2025-06-02", "fan-1"]]))
    assert '<td class="text date">2025-06-02</td><td class="text">fan-1</td>' in page
