"""Build a report as one HTML file that needs no other file.

Every function escapes the text that it is given, so a user's names never become markup.
"""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Matplotlib is slow to import
    from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-size: 14px }
th, td { padding: .15rem .5rem; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { padding-left: 0; max-width: 24rem; overflow-wrap: break-word }
.text { text-align: left }
.date { white-space: nowrap }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem; font-size: 13px }
dl { color: #444; margin-bottom: 1.5rem }
dt { font-weight: 600 }
dd { margin: 0 }
img { width: 100% }
"""


def page(title: str, parts: Iterable[str]) -> str:
    """Join parts into a whole page.

    Args:
        title: The title, as plain text.
        parts: Pieces of HTML, such as `to_html` and the other functions of this module return.

    Returns:
        The HTML of the page.

    Examples:
        >>> import sns_fast
        >>> html = sns_fast.toolkit.html
        >>> text = html.page("My report", [html.paragraph("All is well.")])
        >>> text.splitlines()[-1]
        '<p>All is well.</p>'
    """
    return "\n".join(
        [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
            f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
            *parts,
        ]
    )


def heading(text: str) -> str:
    """Make the heading of a section.

    Args:
        text: Plain text.

    Returns:
        A part of a page.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.html.heading("Fans & heaters")
        '<h2>Fans &amp; heaters</h2>'
    """
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    """Make a paragraph.

    Args:
        text: Plain text.

    Returns:
        A part of a page.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.html.paragraph("Loads < 5 W are left out.")
        '<p>Loads &lt; 5 W are left out.</p>'
    """
    return f"<p>{escape(text)}</p>"


def folded(title: str, part: str) -> str:
    """Hide a part until its title is clicked.

    Args:
        title: Plain text.
        part: The HTML to hide.

    Returns:
        A part of a page.

    Examples:
        >>> import sns_fast
        >>> sns_fast.toolkit.html.folded("More", "<p>Details</p>")
        '<details><summary>More</summary><p>Details</p></details>'
    """
    return f"<details><summary>{escape(title)}</summary>{part}</details>"


def image(description: str, figure: "Figure") -> str:
    """Put a figure into the page itself, as a PNG picture.

    Args:
        description: Plain text for readers who cannot see the picture.
        figure: A Matplotlib figure.

    Returns:
        A part of a page.

    Examples:
        >>> import sns_fast
        >>> from matplotlib.figure import Figure
        >>> sns_fast.toolkit.html.image("Power", Figure((1, 1)))[:36]
        '<img alt="Power" src="data:image/png'
    """
    data = base64.b64encode(picture(figure, "png")).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def picture(figure: "Figure", kind: str) -> bytes:
    """Save a figure in memory.

    Args:
        figure: A Matplotlib figure.
        kind: "png", "svg" or "pdf".

    Returns:
        The contents of such a file.

    Examples:
        >>> import sns_fast
        >>> from matplotlib.figure import Figure
        >>> sns_fast.toolkit.html.picture(Figure((1, 1)), "png")[1:4]
        b'PNG'
    """
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=120)
    return buffer.getvalue()
