"""The parts that every data card has. Each is Markdown, in which a user's names are escaped."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from sns_fast.recordings.source import SourceInfo
from sns_fast.reports.citations import SETS
from sns_fast.reports.markup import markdown_code, markdown_text
from sns_fast.store.layout import FORMAT_VERSION, BaseHeader

LABELS_NOTE = "The labels are those that the sources give, in one spelling."
PURE_SINE = "The voltage is a pure sine, so a label's power is that of its fundamental."
NONE_IN_TOML = "it has a setting of None, which a TOML file cannot hold"


@dataclass(frozen=True)
class Command:
    """One command of sns-fast that writes a store."""

    words: Sequence[str]
    """The words after `sns-fast`, without the option --config."""
    config_file: str
    config: Mapping[str, Any]
    """The contents of that file. They hold no None, since TOML cannot write it."""

    def line(self) -> str:
        """Write the whole command, quoted for a POSIX shell."""
        return shlex.join(["sns-fast", *self.words, "--config", as_path(self.config_file)])


def heading(text: str, level: int = 2) -> str:
    return f"{'#' * level} {markdown_text(text)}\n"


def paragraph(text: str) -> str:
    return markdown_text(text) + "\n"


def bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {markdown_text(line)}\n" for line in lines)


def nature_of(sources: Iterable[SourceInfo]) -> str:
    """Say whether the sources are "measured", "simulated", or "measured and simulated"."""
    kinds = {"simulated" if source.kind == "simulated" else "measured" for source in sources}
    return " and ".join(sorted(kinds))


def credits_of(sets: Iterable[str], unknown: Sequence[str]) -> str:
    """List the citation of each published set, and ask for the credit of the `unknown` sources."""
    lines = []
    for name in sorted(set(sets)):
        licence = SETS[name].licence
        terms = f"Its licence is {licence}." if licence else "We know of no stated licence."
        lines.append(f"- {name}: {SETS[name].markdown()}. {terms}\n")
    if unknown:
        names = ", ".join(unknown)
        request = f"The store does not say who recorded {names}. Add the credit and the licence."
        lines.append(bullets([request]))
    return "".join(lines)


def instructions(commands: Sequence[Command]) -> list[str]:
    """Tell the reader which configs to save, and then which commands to run."""
    parts = []
    for command in commands:
        parts.append(paragraph(f"Save this as {command.config_file}:"))
        parts.append(markdown_code(tomli_w.dumps(command.config), "toml"))
    lines = "\n".join(command.line() for command in commands)
    return [*parts, paragraph("Then run:"), markdown_code(lines, "sh")]


def reproducibility(header: BaseHeader, obstacle: str | None) -> str:
    """Say that the commands give the same bytes, or else name the `obstacle` to that."""
    if obstacle is not None:
        return paragraph(f"This store cannot be made again bit for bit, since {obstacle}.")
    return paragraph(
        f"With sns-fast {header.software_version}, this makes the store again bit for bit. The "
        f"attribute fingerprint in its zarr.json is then {header.fingerprint()}."
    )


def why_the_metadata_differs(header: BaseHeader) -> str | None:
    """Say why this release would write other metadata than the store has, or return None."""
    if header.format_version != FORMAT_VERSION:
        return f"it has format {header.format_version}, and sns-fast now writes {FORMAT_VERSION}"
    if header.attributes() != header.model_dump(mode="json"):
        return "an earlier release wrote it, and this one records more in a store's metadata"
    return None


def without_none(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leave every None out of a config, so that TOML can hold it."""
    return {
        key: without_none(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if value is not None
    }


def as_path(name: str) -> str:
    """Write a name so that no command takes it for an option, or for the simulator."""
    return f"./{name}" if name.startswith("-") or name == "simulated" else name


def reserve_name(name: str, taken: set[str]) -> str:
    """Make `name` unique by putting a number before it if need be, and add it to `taken`."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{number}-{name}"
    taken.add(free)
    return free


def config_file_of(store: str, taken: set[str]) -> str:
    """Choose a name for a store's config file, and add it to `taken`."""
    return reserve_name(store.removesuffix(".zarr") + ".toml", taken)
