"""The sources of a store's signatures, and whom to cite for them."""

from collections import Counter, defaultdict

from sns_fast.pipelines.cards.parts import bullets, credits_of, heading
from sns_fast.reports.citations import SETS, SNS
from sns_fast.reports.markup import to_markdown
from sns_fast.reports.tables import Column, Table
from sns_fast.store.reader import StoreReader


def sources_and_citations(reader: StoreReader) -> list[str]:
    """Write the sections on sources and on citations. The last part is the list of credits.

    A published set is cited only if one of its recordings was kept.
    """
    sources = reader.header.sources
    kept = [outcome for outcome in reader.outcomes if outcome.reason is None]
    kinds = defaultdict(set)
    for source in sources:
        kinds[source.name].add(source.kind)
    sets = set()
    for outcome in kept:
        release = outcome.file.partition("/")[0]
        for kind in kinds[outcome.source]:
            sets.add(f"PLAID {release}" if kind == "plaid" else kind.upper())
    used = {outcome.source for outcome in kept}

    columns = [Column(name) for name in ("Source", "Kind", "Recordings", "Digest")]
    rows = [[source.name, source.kind, source.recordings, source.digest] for source in sources]
    notes = [f"{len(kept):,} recordings were kept."]
    if dropped := Counter(outcome.reason for outcome in reader.outcomes if outcome.reason):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common())
        notes.append(f"Dropped: {reasons}.")
    if unused := [name for name in kinds if name not in used]:
        notes.append(f"No recording was kept of {', '.join(unused)}.")

    unknown = [name for name in sorted(used) if kinds[name] & {"manifest", "arrays"}]
    credits = credits_of(sets & SETS.keys(), unknown)
    if reader.header.simulated:
        credits += bullets(["The simulated recordings are made by sns-fast, of no real device."])
    credits += f"- The method, SNS: {SNS.markdown()}.\n"
    return [to_markdown(Table("Sources", columns, rows, notes), 2), heading("Citations"), credits]
