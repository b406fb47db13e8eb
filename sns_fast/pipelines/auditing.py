"""Audit a data set or a library, and write the report."""

import os
from collections.abc import Iterator

from sns_fast.auditing.likeness import find_confusions, find_outliers
from sns_fast.auditing.results import Audit, LabelAudit, MixtureAudit, Outlier
from sns_fast.auditing.singles import Singles, describe_labels
from sns_fast.auditing.sums import Comparison, Labels, compare_mixtures
from sns_fast.base.errors import SnsError, SourceError, StoreError
from sns_fast.base.machine import limited_to
from sns_fast.base.outputs import Output
from sns_fast.base.progress import Progress, silent
from sns_fast.base.units import PathName
from sns_fast.pipelines.summary import recording_notes
from sns_fast.recordings.mixtures import MeasuredMixtures, open_mixtures
from sns_fast.signatures.library import Library, losses
from sns_fast.store.dataset import Dataset
from sns_fast.store.reader import StoreReader, is_store


def audit(
    store: PathName | Dataset | Library,
    mixtures: PathName | None = None,
    *,
    out: PathName | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Audit:
    """Check the recordings that a data set is made of, so that you can decide whether to trust it.

    The audit describes each label. It finds the recordings that may have a wrong label, and the
    labels that are hard to tell apart. If you have measured mixtures, it also checks that sums of
    single recordings look like them.

    Args:
        store: A data set or a library, as a path or as a `Dataset` or `Library`.
        mixtures: Measured mixtures of the same appliances: a folder with a manifest.csv, or PLAID's
            aggregated recordings.
        out: A file to which the findings are written, as one HTML page with pictures. By default,
            none is written.
        workers: The most threads that read mixtures at once. By default, there is one for each
            core.
        overwrite: Whether to replace a file at `out` that is not an earlier audit.
        progress: A function that is called with the name of a stage, the units that are done, and
            the units in all.

    Returns:
        The findings. Powers are in watts, and currents in RMS amperes.

    Raises:
        SnsError: If the store or the mixtures cannot be read, or the page cannot be written.

    Examples:
        >>> import sns_fast
        >>> findings = sns_fast.audit("library.zarr")
        >>> kettle = findings.labels["kettle"]
        >>> kettle.recordings, len(kettle.devices), round(kettle.power_factor, 1)
        (20, 10, 1.0)
        >>> findings.simulated, findings.mixtures
        (True, None)
    """
    library, synonyms = _open(store)
    if out is not None and not str(out).lower().endswith((".html", ".htm")):
        raise SnsError(f"{out}: a report is written as .html")
    inputs = [library.origin, mixtures]
    output = None if out is None else Output(out, "audit", inputs=inputs, overwrite=overwrite)
    if mixtures is not None and is_store(mixtures):
        raise SourceError(f"{mixtures}: this is a store; give the folder of measured mixtures")
    listed = None if mixtures is None else open_mixtures(mixtures, synonyms=synonyms)

    singles = Singles.of(library)
    outliers = find_outliers(singles)
    compared = None
    examples: dict[Labels, Comparison] = {}
    if listed is not None:
        trusted = singles.without(_untrusted(singles, outliers, listed))
        with limited_to(workers):
            compared, examples = compare_mixtures(trusted, listed, str(mixtures), progress)
    labels = describe_labels(singles, list(outliers.values()))
    result = Audit(
        store=library.origin if isinstance(store, Dataset | Library) else str(store),
        simulated=library.simulated,
        labels=labels,
        outliers=list(outliers.values()),
        # A wrong label would make its two labels look alike.
        confusions=find_confusions(singles.without(outliers)),
        mixtures=compared,
        notes=list(_notes(library, labels, compared, listed.absent if listed else 0)),
    )
    if output is not None:
        from sns_fast.auditing.page import render_page  # Matplotlib is slow to import

        output.write(render_page(result, singles, list(outliers), examples).encode())
        result.report = str(out)
    return result


def _open(store: PathName | Dataset | Library) -> tuple[Library, dict[str, str]]:
    """Get the signatures, and the synonyms under which they were labelled."""
    if isinstance(store, Library):
        return store, {}
    if not isinstance(store, Dataset) and os.path.exists(store) and not is_store(store):
        raise StoreError(
            f"{store}: not a store of sns-fast; to audit recordings, `normalize` them first"
        )
    opened = store if isinstance(store, Dataset) else StoreReader(store)
    return opened.library, opened.config.synonyms


def _untrusted(
    singles: Singles, outliers: dict[int, Outlier], listed: MeasuredMixtures
) -> list[int]:
    """Find the rows of the outliers to leave out of the sums, since they would spoil a mean.

    An outlier stays in if its device is in the mixtures, and all its recordings are outliers.
    """
    mixed = {device.casefold() for mixture in listed.mixtures for device in mixture.devices}
    with_a_normal_recording = {
        (outcome.label, outcome.device)
        for row, outcome in enumerate(singles.recordings)
        if row not in outliers
    }
    return [
        row
        for row, outlier in outliers.items()
        if (outlier.label, outlier.device) in with_a_normal_recording
        or (outlier.device or "").casefold() not in mixed
    ]


def _notes(
    library: Library, labels: dict[str, LabelAudit], mixtures: MixtureAudit | None, absent: int
) -> Iterator[str]:
    if lost := losses(library.recordings):
        yield f"{lost}."
    yield from recording_notes(library.sources, library.recordings)
    named = {
        name: [device for device in label.devices if device.name] for name, label in labels.items()
    }
    if lone := [name for name, devices in named.items() if len(devices) == 1]:
        which = "every label" if len(lone) == len(labels) else ", ".join(lone)
        yield (
            f"There is only one device for {which}. A model learns that very device, and may not "
            "recognise others of its kind."
        )
    if mixtures is None:
        yield "No measured mixtures were given, so it is unchecked that sums match real mixtures."
        return
    if absent:
        yield f"{absent:,} listed mixture(s) are absent."
    if mixtures.skipped:
        name, cause = next(iter(mixtures.skipped.items()))
        yield f"{len(mixtures.skipped):,} mixture(s) were not compared, such as {name}: {cause}."
    if hidden := sum(c.residual_amperes > c.smallest_amperes for c in mixtures.combinations):
        yield (
            f"In {hidden} of {len(mixtures.combinations)} combinations the sum misses by more "
            "than the smallest load draws, so that load is hard to find in real mixtures."
        )
