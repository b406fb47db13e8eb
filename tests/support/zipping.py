"""Zip a folder for a test."""

import zipfile


def zip_up(folder, path, top="", method=zipfile.ZIP_DEFLATED):
    """Write the folder's files to the archive at `path`, with `top` before each name."""
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                name = top + file.relative_to(folder).as_posix()
                archive.writestr(name, file.read_bytes(), method, compresslevel=1)
    return path
