"""The data card of a store of whole homes."""

from sns_fast.pipelines.cards.parts import PURE_SINE, bullets, heading, nature_of, paragraph
from sns_fast.pipelines.cards.remaking import how_to_remake
from sns_fast.pipelines.cards.sources import sources_and_citations
from sns_fast.pipelines.homes_summary import HomesSummary
from sns_fast.reports.markup import to_markdown
from sns_fast.reports.tables import Column, Table
from sns_fast.store.reader import StoreReader

_LIMITS = (
    "The homes are made up: their currents are sums of single recordings, and were not measured. "
    "A score on them says little about real homes.",
    "A load runs for longer than its recording by repeating its steady part.",
    PURE_SINE,
)


def card_of(reader: StoreReader, summary: HomesSummary, name: str) -> list[str]:
    """Write the parts of the card below its title, in Markdown. `name` is the store's."""
    nature = "simulated" if summary.schedule.simulated else "metered"
    opening = (
        f"{len(summary.homes):,} synthetic home(s) of {summary.days:,.4g} day(s), in which "
        f"{nature_of(summary.sources)} recordings of single appliances follow the days of {nature} "
        f"houses. Each has its current at {reader.config.normalize.rate:,g} Hz, and the power of "
        f"{len(summary.labels):,} labels in each second. It is a Zarr v3 store."
    )
    *sources, credits = sources_and_citations(reader)
    if not summary.schedule.simulated:
        credits += bullets(["The schedules are from metered houses. Add the credit of their card."])
    _, labels = summary.tables()
    columns = [Column(word) for word in ("Home", "Split", "Schedule of", "Devices")]
    rows = [
        [key, home.split, home.house, ", ".join(device.name for device in home.devices.values())]
        for key, home in summary.homes.items()
    ]
    return [
        paragraph(opening),
        *sources,
        credits,
        to_markdown(labels, 2),
        to_markdown(Table("Splits", columns, rows), 2),
        heading("Limits"),
        bullets([*_LIMITS, *summary.notes]),
        heading("Making it again"),
        *how_to_remake(reader, name),
    ]
