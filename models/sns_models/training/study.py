"""A study's folder. Several processes share Optuna's journal in it, and any may be killed."""

import json
import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from sns_models.runs import RunError, write_file

_JOURNAL = "study.log"
_LOCKS = ".locks"
_LINE_START = b'{"op_code"'
_REDUCTION = 3  # One trial in this many goes on after each comparison.
_TRY_ONCE, _WAIT_FOR_EVER = 0, -1  # These are timeouts of a `FileLock`.


class Study:
    """A set of numbered trials. Each is run by one process at a time, until it has ended once.

    A trial that was interrupted does not count, and is run again under the same number.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        journal = path / _JOURNAL
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with self.explained():
            _create_or_recognize(journal)
            (path / _LOCKS).mkdir(exist_ok=True)
            self.lock = FileLock(path / _LOCKS / "study")
            """This lock is held for every write to the folder."""
            with self.lock:
                _drop_damaged_lines(journal)
                self._study = _load(journal, _JournalLock(journal, self.lock))

    def begun_for(self) -> dict[str, Any] | None:
        """The model, data and config of the study, or None until some process calls `request`."""
        return self._study.user_attrs.get("request")

    def request(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """Store `wanted` as the study's model, data and config if it has none. Return its own."""
        with self.lock:
            if "request" not in self._study.user_attrs:
                self._study.set_user_attr("request", wanted)
            return dict(self._study.user_attrs["request"])

    def ended(self) -> list[FrozenTrial]:
        """The trials that ran to their end, were pruned or failed by themselves, in order."""
        return sorted(_ended(self._study), key=number_of)

    def trials(self, count: int, seed: int) -> Generator[optuna.Trial, None, None]:
        """Yield trials for the caller to run and `tell`, until the first `count` have ended.

        The first pass skips the trials that other processes are running. The second pass waits for
        those, and takes over any that was interrupted.
        """
        for timeout in (_TRY_ONCE, _WAIT_FOR_EVER):
            ended = set(map(number_of, self.ended()))
            for number in sorted(set(range(count)) - ended):
                try:
                    # The system drops the lock with its process, however that ends.
                    with FileLock(self.path / _LOCKS / f"trial-{number}", timeout=timeout):
                        if number not in map(number_of, self.ended()):
                            yield self._begin(number, seed)
                except Timeout:
                    continue

    def tell(self, trial: optuna.Trial, score: float | None) -> None:
        """End a trial with its score, or with None if it was pruned or it failed."""
        state = TrialState.PRUNED if score is None else TrialState.COMPLETE
        self._study.tell(trial, score, state)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn an OSError into a message about this study."""
        try:
            yield
        except OSError as error:
            raise RunError(f"{self.path}: cannot write: {error.strerror}") from None

    def _begin(self, number: int, seed: int) -> optuna.Trial:
        """Start a trial, and mark any interrupted attempt at it as failed."""
        for earlier in self._study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            if earlier.user_attrs.get("number") == number:
                self._study.tell(earlier.number, state=TrialState.FAIL)
        # The settings follow from the number, whichever process draws them and however often.
        self._study.sampler = optuna.samplers.RandomSampler((seed * 100_003 + number) % 2**32)
        trial = self._study.ask()
        trial.set_user_attr("number", number)
        return trial


def begun_request(path: Path) -> dict[str, Any] | None:
    """The model, data and config of the study in a folder, or None if there is no study."""
    return Study(path).begun_for() if (path / _JOURNAL).is_file() else None


def number_of(trial: FrozenTrial) -> int:
    """Our number for a trial. The first release used Optuna's, which is new for each attempt."""
    return int(trial.user_attrs.get("number", trial.number))


def failure_of(trial: FrozenTrial) -> str | None:
    """Why a trial failed, or None if it did not."""
    if "diverged" in trial.user_attrs:  # The first release marked a failure in this way.
        return "the loss diverged: lower the learning_rate"
    return trial.user_attrs.get("failure")


def _ended(study: optuna.Study) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])


class _SuccessiveHalving(optuna.pruners.BasePruner):
    """After 1, 3, 9 and so on validations, a trial goes on only if it is in the best third.

    Optuna's own pruner also ranks a trial against those that were interrupted or that diverged
    later, so it can prune every trial of a study.
    """

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        validations = trial.last_step or 0
        rung = 1
        while rung < validations:
            rung *= _REDUCTION
        if rung != validations:
            return False
        rivals = [rival for rival in _ended(study) if not failure_of(rival)]
        if not any(rival.state == TrialState.COMPLETE for rival in rivals):
            return False
        scores = [r.intermediate_values[rung] for r in rivals if rung in r.intermediate_values]
        better = [score for score in scores if score > trial.intermediate_values[rung]]
        places = max((len(scores) + 1) // _REDUCTION, 1)
        return len(better) >= places


class _JournalLock:
    """A lock for the journal.

    Optuna's own lock is a symbolic link. Windows refuses those, and a killed process leaves its
    link behind.
    """

    def __init__(self, journal: Path, lock: Any) -> None:
        self._journal, self._lock = journal, lock

    def acquire(self) -> bool:
        """Before each write, drop a line that another process left half written."""
        self._lock.acquire()
        with self._journal.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            is_cut = file.read() not in (b"", b"\n")
        if is_cut:
            _drop_damaged_lines(self._journal)
        return True

    def release(self) -> None:
        self._lock.release()


def _create_or_recognize(journal: Path) -> None:
    """Create the journal if the folder is empty. Refuse a folder or a file that is not ours."""
    folder = journal.parent
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not journal.exists():
        raise RunError(f"{folder}: exists and is not a study, so it is not written to")
    with journal.open("a+b") as file:
        file.seek(0)
        if not _LINE_START.startswith(file.read(len(_LINE_START))):
            raise RunError(f"{journal}: not the log of a study, so it is not written to")


def _drop_damaged_lines(journal: Path) -> None:
    """Cut the journal at its first damaged line. The trials from there on are run again."""
    lines = journal.read_bytes().splitlines(keepends=True)
    whole = next((n for n, line in enumerate(lines) if not _is_whole(line)), len(lines))
    # An interruption can cut only the last line. For any other damage, a copy is kept.
    if whole < len(lines) - 1:
        write_file(journal.with_suffix(f".damaged-{whole + 1}.log"), b"".join(lines))
    if whole < len(lines):
        os.truncate(journal, sum(map(len, lines[:whole])))


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return line.startswith(_LINE_START) and line.endswith(b"\n")


def _load(journal: Path, lock: Any) -> optuna.Study:
    try:
        return optuna.create_study(
            storage=JournalStorage(JournalFileBackend(str(journal), lock)),
            study_name="sns-fast",
            direction="maximize",
            pruner=_SuccessiveHalving(),
            load_if_exists=True,
        )
    except (ValueError, LookupError, TypeError, AssertionError):
        raise RunError(f"{journal}: was altered, and cannot be read; choose another path") from None
