"""Do the tutorials with their full budgets, and write their pictures into `docs/pictures`.

`nox -s pictures` runs this. It prints each command's output, from which the tutorials quote.
"""

import contextlib
import io
import shlex
import sys
import tempfile

from PIL import Image

from tests.support.manual import ROOT, TUTORIALS
from tests.support.tutorials import do_tutorial, pictures_of


def save_pictures(page):
    for name, data in pictures_of(page).items():
        picture = Image.open(io.BytesIO(data)).convert("RGB")
        # A palette of 256 colours makes the file several times smaller.
        picture = picture.quantize(method=Image.Quantize.FASTOCTREE)
        picture.save(ROOT / "docs/pictures" / name, optimize=True)


def main(names):
    for page in [f"docs/tutorials/{name}.md" for name in names] or TUTORIALS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for command, printed in do_tutorial(page, briefly=False):
                print(f"$ {shlex.join(command)}\n{printed}", flush=True)
            save_pictures(page)


if __name__ == "__main__":
    main(sys.argv[1:])
