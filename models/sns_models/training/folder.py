"""Claim a run folder, and replace the run in it only once the new one has finished."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sns_fast.toolkit import Output
from sns_models import runs
from sns_models.config import differences_from_stored, load_stored_config
from sns_models.finding import FoundModel
from sns_models.runs import Record, RunError
from sns_models.training.checkpoint import Checkpoint
from sns_models.training.launch import is_first_process

_LOCK = ".lock"
_LOG_FILES = (f"{runs.LOGS}/[0-9]*/metrics.csv", f"{runs.LOGS}/[0-9]*/events.out.tfevents.*")
_TEMPORARY_FILES = (runs.CHECKPOINT, ".*.partial")


@contextmanager
def alone_in(path: Path) -> Iterator[None]:
    """Lock the folder, so that no second command trains in it. The lock ends with the process."""
    if runs.read_record(path) is None and _holds_other_files(path):
        raise RunError(f"{path}: exists and is not a run folder, so it is never overwritten")
    with ExitStack() as stack:
        try:
            if is_first_process():
                path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path / _LOCK, timeout=2))
        except Timeout:
            raise RunError(f"{path}: another process is training this run") from None
        except OSError as error:
            raise RunError(f"{path}: cannot write: {error.strerror}") from None
        yield


def _holds_other_files(path: Path) -> bool:
    """Whether `path` is a file, or a folder with more in it than a failed start of ours leaves."""
    if not path.exists():
        return False
    if path.is_file():
        return True
    ours = {*path.glob(".*.partial"), path / _LOCK}
    return not ours.issuperset(path.iterdir())


def claim(path: Path, model: FoundModel, record: Record, overwrite: bool) -> Path | None:
    """The folder in which to train the run of `record`, or None if that run has already finished.

    The folder is `path` itself. If another run is to be overwritten, it is a folder inside `path`.
    """
    move_replacement_in(path)
    existing = runs.read_record(path)
    if existing is None:
        return _begin(path, record)
    differences = _differences(path, existing, model, record)
    if not differences:
        return None if existing.outcome else _resume(path, record)
    folder = path / runs.REPLACEMENT
    begun = runs.read_record(folder)
    resumable = begun is not None and not _differences(folder, begun, model, record)
    if not overwrite:
        advice = "go on replacing it" if resumable else "replace it"
        raise RunError(
            f"{path}: holds another run ({'; '.join(differences)}); choose another path, or "
            f"{advice} with --overwrite"
        )
    if resumable:
        return _resume(folder, record)
    if is_first_process():
        _discard(folder)
    return _begin(folder, record)


def move_replacement_in(path: Path) -> None:
    """Put a finished replacement in the old run's place.

    If it is interrupted, it can be called again. It only renames and deletes files, so it needs no
    free space on the disk.
    """
    if not is_first_process() or not runs.finished_replacement(path):
        return
    folder = path / runs.REPLACEMENT
    with _explaining_os_errors(path):
        if (folder / runs.WEIGHTS).exists():
            for old in [*_files(path, *_TEMPORARY_FILES, *_LOG_FILES), *_reports(path)]:
                old.unlink()
            _remove_empty_log_folders(path)
        # The record is moved last, because it tells readers where the rest of the run is.
        for new in _files(folder, runs.WEIGHTS, *_LOG_FILES, runs.RECORD):
            target = path / new.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            new.replace(target)
    _discard(folder)


def _begin(folder: Path, record: Record) -> Path:
    if is_first_process():
        runs.write_record(folder, record)
    return folder


def _resume(folder: Path, record: Record) -> Path:
    """With no checkpoint, the record is written anew, since the network's code may have changed."""
    return folder if (folder / runs.CHECKPOINT).exists() else _begin(folder, record)


def _differences(path: Path, existing: Record, model: FoundModel, wanted: Record) -> list[str]:
    """A phrase for each reason why the run at `path` is not the one that is wanted."""
    if existing.model != wanted.model:
        return [f"its model is {existing.model}"]
    found = differences_from_stored(
        model, existing.config, load_stored_config(model, wanted.config)
    )
    # An attempt that failed before its first checkpoint holds nothing of the old code.
    trained = existing.outcome is not None or (path / runs.CHECKPOINT).exists()
    if trained and runs.code_differs(existing.source, wanted.source):
        found.append(f"the code of {wanted.model} has changed")
    # A power model lists the further stores that it learnt from as "borrowed".
    same_further_stores = existing.facts.get("borrowed", {}) == wanted.facts.get("borrowed", {})
    if existing.data_digest != wanted.data_digest or not same_further_stores:
        found.append("it was trained on other data")
    try:
        if existing.outcome:
            runs.read_weights(path, existing)
        elif (path / runs.CHECKPOINT).exists():
            Checkpoint.read(path / runs.CHECKPOINT)
    except RunError:
        found.append("its weights are damaged" if existing.outcome else "its checkpoint is damaged")
    return found


def _discard(folder: Path) -> None:
    """Delete what a replacement wrote, and its folder."""
    with _explaining_os_errors(folder):
        for file in _files(folder, runs.RECORD, runs.WEIGHTS, *_TEMPORARY_FILES, *_LOG_FILES):
            file.unlink()
    _remove_empty_log_folders(folder)
    with suppress(OSError):
        folder.rmdir()


def _files(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in folder.glob(pattern)]


def _reports(path: Path) -> Iterator[Path]:
    """The reports that `evaluate` wrote into a run's folder, and that no one has changed."""
    for report in path.glob("report*.html"):
        with suppress(RunError):
            # This raises for a file that is not a report of ours, which is then skipped.
            Output(report, "models evaluate", looks_ours=runs.OUR_REPORT.fullmatch, error=RunError)
            yield report


def _remove_empty_log_folders(path: Path) -> None:
    for folder in _files(path, f"{runs.LOGS}/[0-9]*", runs.LOGS):
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _explaining_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"{path}: cannot replace: {error.strerror}") from None
