"""Fetch published recordings."""

from dataclasses import dataclass
from pathlib import Path

import pooch

from sns_fast.base.errors import SourceError, suggest
from sns_fast.base.progress import Progress, silent
from sns_fast.base.units import Bytes, PathName


@dataclass(frozen=True)
class Published:
    """One file of a data set."""

    name: str
    url: str
    sha256: str


DATA_SETS = {
    # PLAID 2018, doi:10.6084/m9.figshare.10084619.v2
    "plaid": (
        Published(
            "metadata_submetered.json",
            "https://ndownloader.figshare.com/files/19812581",
            "f639453a7644321dc520c49983555d1629b442bf2987463fa4340d818311f768",
        ),
        Published(
            "submetered.zip",
            "https://ndownloader.figshare.com/files/18183113",
            "7950ae288071025f0a32f095fd4fe477f28b64250a4cc8bb11cd373e68802c95",
        ),
    )
}


def download(
    name: str,
    out: PathName | None = None,
    *,
    mirror: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Fetch a published data set into a folder, which is then a source.

    A file gets its name only once its SHA-256 is right, and is never fetched twice.

    Args:
        name: The data set: "plaid".
        out: The folder. By default, it is called `name`.
        mirror: The URL of a folder that holds the same files under their names, to use instead.
        progress: Called with a file's name, the bytes fetched and the bytes in all.

    Returns:
        The folder.

    Raises:
        SourceError: If the name is unknown, the download fails, or a file is not the published one.

    Examples:
        This fetches PLAID from the internet, and then uses it as a source.

        >>> import sns_fast
        >>> folder = sns_fast.download("plaid")  # doctest: +SKIP
        >>> summary = sns_fast.generate("plaid.zarr", folder)  # doctest: +SKIP

        A name that is not known is refused at once.

        >>> try:
        ...     sns_fast.download("plaids")
        ... except sns_fast.SourceError as error:
        ...     print(error)
        unknown data set 'plaids': did you mean 'plaid'?
    """
    if name not in DATA_SETS:
        raise SourceError(f"unknown data set {name!r}: {suggest(name, DATA_SETS)}")
    folder = Path(name if out is None else out)
    for file in DATA_SETS[name]:
        target = folder / file.name
        url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
        if target.exists():
            if pooch.file_hash(str(target)) != file.sha256:
                raise SourceError(f"{target}: not the published file; move it away and try again")
            continue
        fetch = pooch.HTTPDownloader(progressbar=_Bar(file.name, progress), chunk_size=2**18)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            pooch.retrieve(url, file.sha256, file.name, folder, downloader=fetch)
        except OSError as error:
            raise SourceError(f"{target}: the download failed: {error}") from None
        except ValueError:
            raise SourceError(
                f"{target}: the download does not have the published SHA-256, and was discarded"
            ) from None
    return folder


@dataclass
class _Bar:
    """The part of tqdm's interface that pooch calls."""

    stage: str
    progress: Progress
    total: Bytes = 0
    done: Bytes = 0

    def update(self, size: int) -> None:
        self.done += size
        self.progress(self.stage, min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        pass
