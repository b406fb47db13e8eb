"""How every figure looks, and how it is saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib.figure import Figure

from sns_fast.errors import SnsError
from sns_fast.units import PathName

Drawing = TypeVar("Drawing", bound=Callable[..., Any])


def styled(draw: Drawing) -> Drawing:
    """Draw in our style."""
    return mpl.rc_context({"axes.spines.top": False, "axes.spines.right": False})(draw)


def save_figure(figure: Figure, out: PathName) -> str:
    """Save in the format of the suffix."""
    if Path(out).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SnsError(f"{out}: a picture is written as .png, .svg or .pdf")
    try:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=120)
    except (OSError, ValueError) as error:
        raise SnsError(f"{out}: {getattr(error, 'strerror', None) or error}") from None
    return str(out)
