"""The steps before anything is written, which data sets and homes have in common."""

from contextlib import suppress
from dataclasses import replace

from sns_fast.base.errors import ConfigError, StoreError
from sns_fast.base.progress import Progress
from sns_fast.base.units import Bytes
from sns_fast.mixtures.planning import select_labels, settle_labels
from sns_fast.pipelines.gather import Inputs
from sns_fast.running.runner import Runner
from sns_fast.settings.config import Config, Device
from sns_fast.signatures.assembly import without_standby
from sns_fast.signatures.library import Library
from sns_fast.signatures.splits import check_pins, check_splittable
from sns_fast.store.files import Files
from sns_fast.store.layout import Header
from sns_fast.store.reader import StoreReader
from sns_fast.store.writer import StoreWriter, attributes_of_target, differences

_LIBRARY_BYTES_PER_SAMPLE = 2


def check_inputs(inputs: Inputs) -> Inputs:
    """Make the checks that need no samples, and return the inputs with their labels settled."""
    listed = inputs.listed()
    config = settle_labels(inputs.config, {outcome.label for outcome in listed})
    check_pins(listed, config.split)
    labels = config.mix.labels
    absent = sum(source.absent for source in inputs.raw)
    absent += sum(source.absent for library in inputs.libraries for source in library.sources)
    chosen = [outcome for outcome in listed if labels is None or outcome.label in labels]
    check_splittable(chosen, config.split, absent)
    if labels and config.mix.background:
        try:
            check_splittable(listed, config.split)
        except ConfigError as error:
            raise ConfigError(f"{error}; or do without these, with mix.background = 0") from None
    return replace(inputs, config=config)


def chosen_library(
    inputs: Inputs, runner: Runner, device: Device, progress: Progress
) -> tuple[Library, Config]:
    """Get the signatures that a store is made of, and the config with its labels settled."""
    config, background = inputs.config, inputs.background()
    library = without_standby(inputs.normalize(runner, device, progress))
    if background and config.mix.labels is None:
        mix = config.mix.model_copy(update={"labels": target_labels(library, background)})
        config = config.model_copy(update={"mix": mix})
    library = select_labels(library, config.mix)
    library = replace(library, uncorrected=None)  # only a library keeps it
    library = inputs.with_history(library, "dataset", config)
    return library, config


def target_labels(library: Library, background: set[str]) -> list[str]:
    """List the library's labels that are not background."""
    if targets := sorted(set(library.labels) - background):
        return targets
    raise ConfigError("only the sources' background is left: list the labels in mix.labels")


def store_to_resume(files: Files, header: Header) -> StoreReader | None:
    """Open the store that the same request began at `files`, if its signatures differ from ours.

    Another processor may round a few samples the other way, and a source may have been renamed. The
    run then goes on with the stored signatures, so that all shards agree. The result is None if
    there is no such store, or if its signatures cannot be read.
    """
    attributes = attributes_of_target(files)
    if not attributes or attributes.get("fingerprint") == header.fingerprint():
        return None
    if differences(attributes, header):
        return None
    with suppress(StoreError):
        store = StoreReader(files.location, unfinished_too=True)
        has_signatures = len(store.library) > 0  # reading them raises if one is damaged
        has_splits = not header.rendered() or store.array("signatures/split").is_written(0)
        if has_signatures and has_splits:
            return store
    return None


def library_bytes(library: Library) -> Bytes:
    """Estimate the size of a library's signatures on disk."""
    copies = 1 if library.uncorrected is None else 2
    return _LIBRARY_BYTES_PER_SAMPLE * len(library.current) * copies


def check_writing(writer: StoreWriter, size: Bytes, *, overwrite: bool, dry_run: bool) -> list[str]:
    """Raise if a store of `size` bytes cannot be written. A dry run gets that as a note instead."""
    try:
        writer.check(size, overwrite=overwrite)
    except StoreError as error:
        if not dry_run:
            raise
        return [f"The run would be refused: {error}."]
    return []
