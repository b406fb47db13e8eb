"""The last section of a data card: the commands that make a store with signatures again.

A store's history is a list of steps, each of which is one command.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from sns_fast.base.errors import ConfigError
from sns_fast.homes.config import HomesConfig
from sns_fast.pipelines.cards import parts
from sns_fast.pipelines.cards.parts import Command, as_path, paragraph, reserve_name
from sns_fast.recordings.simulator import SIMULATED, simulate
from sns_fast.settings.config import LIBRARY_SECTIONS, Config, Simulation, with_later_keys
from sns_fast.settings.sections import load_settings
from sns_fast.signatures.history import Step
from sns_fast.store.reader import StoreReader

_IF_IT_DIFFERS = (
    "Another fingerprint means other recordings, or a processor that rounds a few samples the "
    "other way. A store that is made with this one as its only source avoids both."
)
_OLD_BEHAVIOUR = (
    "The config keeps the settings that it was made with, so it gives a store of the same kind. "
    "Some values may differ, since this release checks recordings and finds their steady "
    "stretches in its own way, and since that format does not say whether a library stood in "
    "between. For the very same values, copy the store."
)


def how_to_remake(reader: StoreReader, name: str) -> list[str]:
    """Write the parts of this section in Markdown, for the store that is called `name`."""
    header, last = reader.header, reader.history
    if cause := _why_not_from_sources(reader):
        steps = [last]
        commands = [_command(last, [as_path(name)], f"copy-of-{name}", {name})]
        opening = [
            f"No command makes this store from its recordings, since {cause}. But it holds their "
            f"signatures, so it can be its own source. Put it in the working folder as {name}."
        ]
    else:
        steps = list(last.steps())
        commands, folders = _from_sources(steps, name)
        opening = []
        if folders:
            names = ", ".join(folders)
            opening.append(
                f"Put the sources in the working folder, under these very names: {names}."
            )
    schedules = [digest for step in steps if (digest := _schedule_of(step))]
    for digest in dict.fromkeys(schedules):
        opening.append(
            f"Put the store of household power that has the fingerprint {digest} there as "
            f"{_schedule_path(digest)}. Its own card says how it is made."
        )
    if last.kind == "library":
        # These two are in a library's header, but not in the part of the config that it stores.
        further = {"seed": header.seed, "store": {"shard_examples": header.sizes.shard_examples}}
        commands[-1] = replace(commands[-1], config={**commands[-1].config, **further})

    obstacle = parts.why_the_metadata_differs(header)
    if obstacle is None and any(with_later_keys(step.config) != step.config for step in steps):
        obstacle = "it was made from a store of an earlier format"
    remarks: list[str]
    if not all(map(_fits_toml, steps)):
        obstacle, remarks = parts.NONE_IN_TOML, []
    elif cause and last.kind == "homes":
        obstacle, remarks = "the copy's zarr.json names its source; every array is the same", []
    elif obstacle is not None:
        remarks = [_OLD_BEHAVIOUR]
    else:
        remarks = [] if cause else [_IF_IT_DIFFERS]
    return [
        *map(paragraph, opening),
        *parts.instructions(commands),
        parts.reproducibility(header, obstacle),
        *map(paragraph, remarks),
    ]


def _from_sources(steps: list[Step], name: str) -> tuple[list[Command], list[str]]:
    """Make a command for each step, and list the paths at which the commands expect the sources.

    The last command writes the store `name`.
    """
    taken = {
        source.name for step in steps for source in step.given.sources if source.kind != SIMULATED
    }
    uses = Counter[str]()
    commands, folders = [], []
    written: dict[str, str] = {}
    for step in steps:
        sources = []
        for source in step.given.sources:
            if source.kind == SIMULATED:
                sources.append(SIMULATED)
                continue
            # A store keeps its sources' names, so two of one name go in numbered folders.
            uses[source.name] += 1
            count = uses[source.name]
            folders.append(source.name if count == 1 else f"{count}/{source.name}")
            sources.append(as_path(folders[-1]))
        sources += [written[earlier.model_dump_json()] for earlier in step.given.libraries]
        out = reserve_name(name if step is steps[-1] else f"{step.kind}.zarr", taken)
        written[step.model_dump_json()] = as_path(out)
        commands.append(_command(step, sources, out, taken))
    return commands, folders


def _command(step: Step, sources: list[str], out: str, taken: set[str]) -> Command:
    if step.kind == "library":
        words = ["normalize", *sources, "--out", as_path(out)]
    else:
        words = ["homes" if step.kind == "homes" else "generate", as_path(out)]
        for source in sources:
            words += ["--source", source]
    config = _config_of(step)
    if digest := _schedule_of(step):
        config["homes"]["schedule"] = _schedule_path(digest)
    return Command(words, parts.config_file_of(out, taken), config)


def _schedule_of(step: Step) -> str | None:
    """Get the fingerprint of the store that a step's homes take their schedule from, if any."""
    digest: str | None = step.config.get("homes", {}).get("schedule")
    return digest


def _schedule_path(digest: str) -> str:
    return f"schedule-{digest[:8]}.zarr"


def _config_of(step: Step) -> dict[str, Any]:
    return parts.without_none(with_later_keys(step.config))


def _fits_toml(step: Step) -> bool:
    """Tell whether a step's config stays the same on its way through a TOML file.

    It may not, because a setting of None is left out there, and the preset then fills it in.
    """
    sections = LIBRARY_SECTIONS if step.kind == "library" else None
    root = HomesConfig if step.kind == "homes" else Config
    try:
        again = load_settings(root, _config_of(step)).model_dump(mode="json", include=sections)
    except ConfigError:
        return False
    return again == with_later_keys(step.config)


def _why_not_from_sources(reader: StoreReader) -> str | None:
    """Say why no commands can make the store from its recordings, or return None if some can."""
    named = [(step, source) for step in reader.history.steps() for source in step.given.sources]
    if any(source.kind == "arrays" for _, source in named):
        return "some were arrays in a Python program"
    # A store of an earlier release does not say that it was made from a library. That shows only if
    # its simulated recordings are not those that its own settings would give.
    expected = {
        entry.name
        for step, source in named
        if source.kind == SIMULATED
        for entry in simulate(Simulation.model_validate(step.config.get("simulator", {}))).entries
    }
    found = {
        outcome.file for outcome in reader.outcomes if outcome.file.startswith(f"{SIMULATED}/")
    }
    if expected and found != expected:
        return "it was made from a library whose settings it does not keep"
    return None
