"""A published data set's zip, for tests."""

import shutil
import zipfile


def pack(folder, archive):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in folder.rglob("*.*"):
            packed.write(path, path.relative_to(folder.parent))
            packed.writestr(f"__MACOSX/{folder.name}/._{path.name}", b"junk")
    shutil.rmtree(folder)
