"""Use a library as the source of a data set, and undo the steps that the data set does not want."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sns_fast.base.errors import ConfigError
from sns_fast.recordings.source import Mark, Reason
from sns_fast.settings.config import Config, Normalization
from sns_fast.settings.sections import ConfigLike, load_settings
from sns_fast.signatures.library import Library, Result, Signature


def settle_with_libraries(
    config: ConfigLike,
    options: dict[str, Any],
    libraries: list[Library],
    root: type[Config] = Config,
) -> Config:
    """The settings of a run that has these libraries among its sources.

    Signatures cannot be normalised again, so a run takes its libraries' settings. It may only cut
    them shorter, undo the correction, and decide for itself about standby and short captures.
    """
    free = {"max_duration", "drop_standby", "repeat_captures"}
    # These are the settings of each library that a run cannot choose for itself.
    fixed = [library.settings.model_dump(exclude=free) for library in libraries]
    inherited = dict(fixed[0]) if fixed else {}
    if all(values["correct_distortion"] for values in fixed):
        inherited.pop("correct_distortion", None)  # The run's preset decides.
    else:
        inherited["correct_distortion"] = False
    settings = load_settings(root, config, {"normalize": inherited}, **options)
    wanted = settings.normalize.model_dump()
    for library, values in zip(libraries, fixed, strict=True):
        for key, value in values.items():
            undone = key == "correct_distortion" and value
            if wanted[key] != value and not undone:
                raise ConfigError(
                    f"{library.origin or 'a library'} was normalised with {key} = {value}, not "
                    f"{wanted[key]}: normalise its recordings again with the same settings"
                )
    cuts = [wanted["max_duration"], *(library.settings.max_duration for library in libraries)]
    shortest = min((seconds for seconds in cuts if seconds), default=None)
    cut = Normalization.model_validate(wanted | {"max_duration": shortest})
    return settings.model_copy(update={"normalize": cut})


def results_under(settings: Normalization, library: Library) -> Iterator[Result]:
    """Take a library apart, and undo each step that it was made with but `settings` leaves out."""
    undo_correction = library.settings.correct_distortion and not settings.correct_distortion
    for outcome, signature in library.results():
        if signature is None:
            yield outcome, None
        elif Mark.REPEATED in outcome.marks and not settings.repeat_captures:
            detail = "a short capture, and normalize.repeat_captures is off"
            yield replace(outcome, reason=Reason.TOO_SHORT, detail=detail, marks=()), None
        elif not undo_correction:
            yield outcome, signature
        elif signature.uncorrected is not None:
            yield outcome, Signature(signature.uncorrected, signature.on)
        else:
            raise ConfigError(
                f"{library.origin or 'a library'} was normalised with correct_distortion, which "
                "this run does without, and has not kept its currents as they were before: give "
                "the recordings, or a library that `normalize` wrote"
            )
