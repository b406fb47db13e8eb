"""Write small tables in the layouts of meters' exports, with made-up values."""

from datetime import UTC, datetime, timedelta

import polars as pl

START = datetime(2024, 5, 14, tzinfo=UTC)


def at(minutes, form="%Y-%m-%d %H:%M:%S", start=START):
    return (start + timedelta(minutes=minutes)).strftime(form)


def write(path, header, rows, separator=","):
    """`header` is the text above the rows, or None. A cell that is None stays blank."""
    lines = [separator.join("" if cell is None else str(cell) for cell in row) for row in rows]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *lines] if header else lines) + "\n", "utf-8")
    return path


def wide(path, columns, every=1):
    """A time every so many minutes, beside `columns`, which are lists of cells by name."""
    rows = [(at(n * every), *cells) for n, cells in enumerate(zip(*columns.values(), strict=True))]
    return write(path, ",".join(["time", *columns]), rows)


def history(path, entities):
    """Home Assistant's layout. `entities` gives each one's states by the minute of their change."""
    rows = [
        (entity, state, at(minute, "%Y-%m-%dT%H:%M:%S.000Z"))
        for entity, states in entities.items()
        for minute, state in states.items()
    ]
    return write(path, "entity_id,state,last_changed", rows)


def write_refit(folder, house, times, plugs=None, issues=0, aggregate=500):
    columns = {"Time": "", "Unix": times, "Aggregate": aggregate}
    columns |= {f"Appliance{n}": (plugs or {}).get(n, n) for n in range(1, 10)} | {"Issues": issues}
    pl.DataFrame(columns).write_csv(folder / f"CLEAN_House{house}.csv")
    return folder / f"CLEAN_House{house}.csv"
