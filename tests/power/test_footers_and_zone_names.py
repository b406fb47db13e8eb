"""A footer under a table, or a zone's abbreviation after its times, changes no reading."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import sns_fast
from tests.power.conftest import assert_equal

WATTS = [400 + 7 * (n % 11) for n in range(48)]
AUTUMN = datetime(2024, 10, 26, 20, tzinfo=UTC)  # Europe's clocks go back five hours later
SPRING = datetime(2024, 3, 30, 20, tzinfo=UTC)


def table(form="%Y-%m-%d %H:%M", zone="UTC", start=AUTUMN, row="{time},{watts}"):
    times = [(start + timedelta(minutes=15 * n)).astimezone(ZoneInfo(zone)) for n in range(48)]
    lines = [row.format(time=t.strftime(form), watts=w) for t, w in zip(times, WATTS, strict=True)]
    return "\n".join([row.format(time="time", watts="mains"), *lines, ""])


def saved(folder, text):
    (folder / "a.csv").write_bytes(text.encode())
    return folder / "a.csv"


@pytest.mark.parametrize(
    ("row", "footer"),
    [
        ("{time},{watts}", "Total,20832"),
        ("{time},{watts}", ",\n\nTotal,5.2 kWh\nMade by Acme, Inc., on 2024-11-01 10:00\n\n"),
        ("{time};{watts}\r", '"Summe";"20.832,0"\r\n'),
        ("{watts}\t{time}", "\tTotal\nAll rights reserved\n"),
    ],
)
def test_a_footer_is_left_out_and_named(read, tmp_path, row, footer):
    house, _ = read(saved(tmp_path, table(row=row) + footer), period=900)
    assert house.start == AUTUMN.timestamp()
    assert_equal(house.aggregate, WATTS)
    assert "with no time under the table in a.csv" in house.notes[0]


def test_each_part_of_a_file_may_have_a_footer(read, tmp_path):
    later = table(start=AUTUMN + timedelta(hours=12))
    house, _ = read(saved(tmp_path, f"{table()}Total,1\n{later}Total,2\n"), period=900)
    assert_equal(house.aggregate, WATTS * 2)


def test_a_footer_needs_no_house(read, tmp_path):
    text = table(row="{time},{watts},flat") + "Total,20832,\n"
    house, _ = read(saved(tmp_path, text), period=900, house_column="flat")
    assert_equal(house.aggregate, WATTS)


def test_a_last_cell_of_several_lines_is_no_footer(read, tmp_path):
    text = table(row="{time},{watts},remark").removesuffix("remark\n") + '"two\nlines"\n'
    house, _ = read(saved(tmp_path, text), period=900)
    assert_equal(house.aggregate, WATTS)
    assert house.notes == ()


@pytest.mark.parametrize("ending", ["2024-13-45 10:00,400\n", "error,400\n" * 11])
def test_rows_with_damaged_times_are_no_footer(read, tmp_path, ending):
    with pytest.raises(sns_fast.SourceError, match="line 50: cannot read the time"):
        read(saved(tmp_path, table() + ending))


@pytest.mark.parametrize(
    ("form", "zone", "start"),
    [
        ("%Y-%m-%d %H:%M:%S %Z", "Europe/Berlin", AUTUMN),
        ("%d.%m.%Y %H:%M (%Z)", "Europe/Helsinki", SPRING),
        ("%m/%d/%Y %I:%M %p %Z", "Europe/Lisbon", AUTUMN),
    ],
)
def test_an_abbreviation_with_one_meaning_is_an_offset(read, tmp_path, form, zone, start):
    house, _ = read(saved(tmp_path, table(form, zone, start)), period=900)
    assert house.start == start.timestamp()
    assert_equal(house.aggregate, WATTS)


@pytest.mark.parametrize(
    ("zone", "name", "start"),
    [
        ("Europe/London", "BST", SPRING),
        ("Europe/Dublin", "IST", AUTUMN),
        ("Asia/Kolkata", "IST", AUTUMN),
    ],
)
def test_any_other_abbreviation_needs_the_zone(read, tmp_path, zone, name, start):
    path = saved(tmp_path, table("%Y-%m-%d %H:%M %Z", zone, start))
    with pytest.raises(sns_fast.SourceError, match=f"ends in {name}, .* add --timezone"):
        read(path)
    house, _ = read(path, period=900, timezone=zone)
    assert (house.start, house.timezone) == (start.timestamp(), zone)
    assert_equal(house.aggregate, WATTS)
