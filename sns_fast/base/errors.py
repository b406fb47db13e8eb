"""Errors that a user can put right. Each message names the file and the cause."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)
"""The errors that Python raises when metadata is parsed and does not have the expected shape."""


class SnsError(Exception):
    """The base of every error that this package raises on purpose."""


class ConfigError(SnsError):
    """The settings are invalid, or the recordings cannot satisfy them."""


class SourceError(SnsError):
    """A source of recordings cannot be used."""


class StoreError(SnsError):
    """A store cannot be read or written."""


class ClusterError(SnsError):
    """A cluster cannot be reached, or its workers cannot do the job."""


class WorkerError(SnsError):
    """A worker process on this machine ended before its work was done."""


def cause_of(error: BaseException) -> str:
    """Another library's error in one line, without the path that the system adds."""
    return getattr(error, "strerror", None) or str(error).partition("\n")[0]


def without_secrets(message: str) -> str:
    """Another library's message, with passwords in URLs and secrets of the environment hidden."""
    for name, value in os.environ.items():
        # A shorter value would also match ordinary words of the message.
        if len(value) >= 6 and re.search("KEY|SECRET|TOKEN|PASSWORD", name):
            message = message.replace(value, "***")
    # A URL may hold a secret before its @ and in its query.
    return re.sub(r"(?<=://)[^/\s]*@|(?<=\?)[^\s\"']+", "***", message)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Help with a name that is not known.

    Args:
        word: The name that the user gave.
        choices: The names that are known.

    Returns:
        The end of an error message, which offers the nearest choice or else lists them all.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.suggest("ketle", ["fan", "kettle"])
        "did you mean 'kettle'?"
        >>> sns_fast.toolkit.suggest("oven", ["fan", "kettle"])
        'choose from fan, kettle'
    """
    known = list(choices)
    if nearest := get_close_matches(word, known, n=1):
        return f"did you mean {nearest[0]!r}?"
    if not known:
        return "there are none to choose from"
    return f"choose from {', '.join(known)}"
