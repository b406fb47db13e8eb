"""Describe a store, and write its data card."""

from pathlib import PurePath

from sns_fast.base.outputs import Output
from sns_fast.base.units import PathName
from sns_fast.pipelines.homes_summary import HomesSummary, summarize_homes
from sns_fast.pipelines.power_summary import PowerSummary, summarize_power
from sns_fast.pipelines.summary import Summary, recording_notes, summarize
from sns_fast.store.homes_layout import HomesHeader
from sns_fast.store.power_layout import PowerHeader
from sns_fast.store.reader import BaseReader, StoreReader, open_store


def info(
    store: PathName, *, card: PathName | None = None, overwrite: bool = False
) -> Summary | PowerSummary | HomesSummary:
    """Describe a finished store. This is quick, because the store's data is not read.

    Args:
        store: A store of any kind, as a folder, a zip archive, or a URL that starts with s3:// or
            gs://.
        card: A file to which the store's `data_card` is written, in Markdown. By default, none is
            written.
        overwrite: Whether to replace a file at `card` that is not an earlier card. The store itself
            is never changed.

    Returns:
        A `Summary` for a data set or a library, a `HomesSummary` for homes, or a `PowerSummary` for
        household power. Its `kind` tells which it is.

    Raises:
        StoreError: If the store is absent or unfinished, or its metadata is damaged.

    Examples:
        >>> import sns_fast
        >>> summary = sns_fast.info("demo.zarr")
        >>> summary.kind, summary.simulated, list(summary.splits)
        ('dataset', True, ['train', 'validation', 'test'])
        >>> summary.by_label["kettle"].signatures
        {'train': 12, 'validation': 2, 'test': 6}
    """
    if card is not None:
        output = Output(card, "info --card", inputs=[store], overwrite=overwrite)
        output.write(data_card(store).encode(errors="backslashreplace"))
    return _summarize(str(store), open_store(store))


def data_card(store: PathName) -> str:
    """Write a data card, which is the description to publish together with a store.

    The card gives the sources and how to cite them, the labels, the splits and the limits. It ends
    with the commands and the configs that make the store again. It holds no path from your machine,
    apart from the names of the store and of its sources.

    Args:
        store: A finished store of any kind.

    Returns:
        The card in Markdown.

    Raises:
        StoreError: If the store is absent or unfinished, or its metadata is damaged.

    Examples:
        >>> import sns_fast
        >>> card = sns_fast.data_card("demo.zarr")
        >>> for line in card.splitlines():
        ...     if line.startswith("#"):
        ...         print(line)
        # Data card: demo.zarr
        ## Sources
        ## Citations
        ## Labels
        ## Splits
        ## Limits
        ## Making it again
    """
    # A plain `info` should start quickly, and these load the simulator and the readers.
    from sns_fast.pipelines.cards import homes, households, mixtures, parts

    reader = open_store(store)
    summary = _summarize(str(store), reader)
    name = PurePath(reader.files.address).name.removesuffix(".zip")
    if isinstance(reader, StoreReader) and isinstance(summary, Summary):
        sections = mixtures.card_of(reader, summary, name)
    elif isinstance(reader, StoreReader) and isinstance(summary, HomesSummary):
        sections = homes.card_of(reader, summary, name)
    else:
        assert isinstance(reader.header, PowerHeader)
        assert isinstance(summary, PowerSummary)
        sections = households.card_of(reader.header, summary, name)
    return "\n".join([parts.heading(f"Data card: {name}", 1), *sections])


def _summarize(store: str, reader: BaseReader) -> Summary | PowerSummary | HomesSummary:
    size = reader.size()
    if isinstance(reader.header, PowerHeader):
        return summarize_power(store, reader.header, size)
    assert isinstance(reader, StoreReader)
    if isinstance(reader.header, HomesHeader):
        notes = recording_notes(reader.header.sources, reader.outcomes)
        return summarize_homes(store, reader.header, reader.outcomes, notes, size)
    signature_split = reader.array("signatures/split").read() if reader.header.splits else None
    return summarize(store, reader.header, reader.outcomes, signature_split, size)
