"""The data card of a store of household power."""

from datetime import UTC, datetime

from sns_fast.base.errors import ConfigError
from sns_fast.pipelines.cards import parts
from sns_fast.pipelines.cards.parts import (
    Command,
    as_path,
    bullets,
    heading,
    paragraph,
    reserve_name,
)
from sns_fast.pipelines.power_summary import PowerSummary
from sns_fast.power.config import ImportConfig
from sns_fast.reports.citations import SETS, THRESHOLDING
from sns_fast.reports.markup import to_markdown
from sns_fast.reports.tables import Column, Table
from sns_fast.settings.sections import load_settings
from sns_fast.store.power_layout import PowerHeader

_SIMULATED = "simulated"
_FOLDER = "sources"
_SPLITS = (
    "The store has none. A model's run splits each house in time, and can hold whole houses out."
)


def card_of(header: PowerHeader, summary: PowerSummary, name: str) -> list[str]:
    """Write the parts of the card below its title, in Markdown. `name` is the store's."""
    kinds = {source.name: source.kind for source in header.sources}
    nature = parts.nature_of(header.sources)
    opening = (
        f"The power of {len(header.houses):,} {nature} house(s) and of {len(header.appliances):,} "
        f"kinds of appliance in them, as mean watts in bins of {header.period:,} s. It is a Zarr "
        "v3 store, which zarr and xarray open."
    )
    limits = [
        "An appliance that a house does not meter is unknown there, and not off.",
        "Missing readings are NaN, and times are in UTC.",
        *summary.notes,
    ]
    return [
        paragraph(opening),
        to_markdown(_houses(header, kinds), 2),
        heading("Citations"),
        _credits(header, kinds),
        to_markdown(_appliances(header), 2),
        heading("Splits"),
        paragraph(_SPLITS),
        heading("Limits"),
        bullets(limits),
        heading("Making it again"),
        *_how_to_remake(header, kinds, name),
    ]


def _houses(header: PowerHeader, kinds: dict[str, str]) -> Table:
    columns = [
        Column("House"),
        Column("From"),
        Column("First day"),
        Column("Days", format=",.1f"),
        Column("Aggregate missing", format=".1%"),
        Column("Appliances"),
    ]
    rows = [
        [
            name,
            house.origin or kinds.get(name),
            datetime.fromtimestamp(house.start, UTC).date().isoformat(),
            house.length * header.period / 86_400,
            house.missing,
            len(house.appliances),
        ]
        for name, house in header.houses.items()
    ]
    return Table("Sources", columns, rows)


def _appliances(header: PowerHeader) -> Table:
    rows = []
    for label in header.appliances:
        metered_in = [name for name, house in header.houses.items() if label in house.appliances]
        rows.append([label, ", ".join(metered_in)])
    return Table("Labels", [Column("Appliance"), Column("Metered in")], rows, [parts.LABELS_NOTE])


def _credits(header: PowerHeader, kinds: dict[str, str]) -> str:
    sets = {name: (house.origin or "").partition("/")[0] for name, house in header.houses.items()}
    unknown = [name for name in sets if sets[name] not in SETS and kinds.get(name) != _SIMULATED]
    credits = parts.credits_of(SETS.keys() & sets.values(), unknown)
    if header.simulated:
        credits += bullets(["The simulated houses are made by sns-fast, and are no real homes."])
    if header.config.get("preset") == "paper":
        credits += f"- The choice of houses, appliances and dates: {THRESHOLDING.markdown()}.\n"
    return credits


def _how_to_remake(header: PowerHeader, kinds: dict[str, str], name: str) -> list[str]:
    places: dict[str, list[str]] = {}
    for house, kind in kinds.items():
        if kind != _SIMULATED:
            places.setdefault(_place_of(house, kind, header), []).append(house)
    sources = list(map(as_path, places))
    if header.simulated:
        sources.append(_SIMULATED)
    taken = set(places)
    out = reserve_name(name, taken)
    config = parts.without_none(header.config)
    words = ["power", "import", *sources, "--out", as_path(out)]
    command = Command(words, parts.config_file_of(out, taken), config)

    opening = []
    if places:
        where = "; ".join(f"{path} for {', '.join(houses)}" for path, houses in places.items())
        opening.append(
            paragraph(
                "Put the houses' files or folders, under their own names and with no others, at "
                f"these paths in the working folder: {where}. A link to their folder will do."
            )
        )
    obstacle = parts.why_the_metadata_differs(header) or _why_the_config_differs(header)
    return [*opening, *parts.instructions([command]), parts.reproducibility(header, obstacle)]


def _place_of(house: str, kind: str, header: PowerHeader) -> str:
    """Choose the path at which the reader is asked to put a house's files.

    If several sources had a house of one name, the store calls it SOURCE/HOUSE. That source must
    then keep its name. All other houses can share one folder.
    """
    source, slash, _ = house.partition("/")
    if not slash or header.config.get("join") or header.config.get("house_column"):
        return _FOLDER
    return f"{source}.h5" if kind == "nilmtk" else source


def _why_the_config_differs(header: PowerHeader) -> str | None:
    """Say why the stored config would change on its way through a TOML file, or return None."""
    try:
        again = load_settings(ImportConfig, parts.without_none(header.config))
    except ConfigError as error:
        return f"this release refuses its settings ({error})"
    dumped = again.model_dump(mode="json")
    if dumped.keys() != header.config.keys():
        return "an earlier release wrote it, and this one records more settings"
    if dumped != header.config:
        return parts.NONE_IN_TOML
    return None
