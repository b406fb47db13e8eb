"""How every figure looks, and how it is saved."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure

from sns_fast.base.errors import SnsError
from sns_fast.base.units import PathName

Drawing = TypeVar("Drawing", bound=Callable[..., Any])

# Matplotlib's own font has no Chinese characters. Linux, macOS and Windows each have one of these.
_CJK_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei")


def styled(draw: Drawing) -> Drawing:
    """Make a function draw in the style of sns-fast. Use this as a decorator.

    The axes have no frame at the top and the right, and labels may be in Chinese or Japanese.

    Args:
        draw: A function that makes Matplotlib figures.

    Returns:
        The same function, with the style in force while it runs.

    Examples:
        >>> import sns_fast
        >>> from matplotlib.figure import Figure
        >>> @sns_fast.toolkit.styled
        ... def draw():
        ...     return Figure().subplots()
        >>> draw().spines["top"].get_visible()
        False
    """
    installed = font_manager.get_font_names()
    fonts = [*mpl.rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]
    style: Any = {"axes.spines.top": False, "axes.spines.right": False, "font.family": fonts}
    return mpl.rc_context(style)(draw)


def picture_name(number: int, label: str) -> str:
    """Make a safe file name for the picture of a label.

    A label alone could be too long, or be a name that Windows reserves. So the name begins with a
    number, and keeps only plain characters of the label.

    Args:
        number: A number that no other picture in the folder has.
        label: The label that the picture shows.

    Returns:
        The name of a PNG file.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.picture_name(3, "washing_machine")
        '3-washing_machine.png'
    """
    return f"{number}-{re.sub(r'[^a-z0-9_]', '', label)[:40]}.png"


def save_figure(figure: Figure, out: PathName) -> str:
    """Save a figure in the format that the suffix of `out` names, and return that path."""
    if Path(out).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise SnsError(f"{out}: a picture is written as .png, .svg or .pdf")
    try:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=120)
    except (OSError, ValueError) as error:
        raise SnsError(f"{out}: {getattr(error, 'strerror', None) or error}") from None
    return str(out)
