"""Write rows of cells as different programs would."""

import csv
import io
from dataclasses import dataclass, fields

import numpy as np
from hypothesis import strategies as st


@dataclass(frozen=True)
class Style:
    """Each field's default is the clean file's."""

    separator: str = ","
    decimal: str = "."
    newline: str = "\n"
    bom: str = ""
    case: str = ""
    space: str = ""
    quoting: int = csv.QUOTE_MINIMAL
    title: tuple[str, ...] = ()
    padded: bool = False
    empty_row: str | None = None
    trailing: str = ""
    last_newline: bool = True

    def save(self, header, rows):
        header = [getattr(str, self.case or "strip")(name) for name in header]
        # A spreadsheet fills a title's row with separators.
        title = [*self.title, *[""] * (len(header) - len(self.title)) * self.padded]
        lines = [self._line(title)] if self.title else []
        for number, row in enumerate([header, *rows]):
            if self.empty_row is not None and number in (0, 1, 3):
                lines.append(self.empty_row.replace(",", self.separator * (len(header) - 1)))
            trails = self.trailing in ("all", "rows" if number else "header")
            lines.append(self._line(row) + self.separator * trails)
        if self.empty_row is not None:
            lines.append(self.empty_row.replace(",", self.separator))
        return (self.bom + self.newline.join(lines) + self.newline * self.last_newline).encode()

    def _line(self, cells):
        texts = [repr(c).replace(".", self.decimal) if isinstance(c, float) else c for c in cells]
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self.separator, quoting=self.quoting, lineterminator="")
        writer.writerow(f"{self.space}{text}{self.space}" for text in texts)
        return out.getvalue()


VARIATIONS = {
    "separator": [";", "\t", "|"],
    "decimal": [","],
    "newline": ["\r\n", "\r", "\r\r\n"],
    "bom": ["\ufeff"],
    "case": ["upper", "title"],
    "space": [" ", "\N{NO-BREAK SPACE}"],
    "quoting": [csv.QUOTE_ALL],
    "title": [
        ("Küche 厨房; run 2, 2024",),
        ("Current and voltage",),
        ("Date", "2024-03-12"),
        ("Total", "1234"),
        ("Probe", "10 mV/A"),
        ('A 12" fan',),
        ("sep=;",),
    ],
    "padded": [True],
    "empty_row": ["", "  ", ","],
    "trailing": ["all", "rows", "header"],
    "last_newline": [False],
}
ALONE = [Style(**{name: value}) for name, values in VARIATIONS.items() for value in values]
COMBINED = st.builds(
    Style, **{f.name: st.sampled_from([f.default, *VARIATIONS[f.name]]) for f in fields(Style)}
)


def table(*columns, header="", separator=",", number="%.5f"):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(columns), number, separator, header=header, comments="")
    return text.getvalue()
