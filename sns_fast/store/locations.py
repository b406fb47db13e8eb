"""Choose how to reach a store, by its address."""

from sns_fast.base.errors import StoreError
from sns_fast.base.units import PathName
from sns_fast.store.files import Files, LocalFiles
from sns_fast.store.zipped import ZipFiles, is_zip


def open_files(location: PathName) -> Files:
    """Get access to the files of a store, which need not exist yet.

    Args:
        location: A folder, a zip archive, or a URL that starts with s3:// or gs://.

    Returns:
        An object that reads and writes the files by their paths within the store. Its `address` is
        valid from any working folder, so it can be sent to a worker.

    Examples:
        >>> import sns_fast
        >>> files = sns_fast.toolkit.open_files("notes")
        >>> files.write("first.txt", b"hello")
        >>> files.read("first.txt")
        b'hello'
    """
    if "://" in str(location):
        from sns_fast.store.remote import RemoteFiles

        files = RemoteFiles(str(location))
        if files.address.lower().endswith(".zip"):
            raise StoreError(f"{files.location}: a zipped store is read from a local file")
        return files
    return ZipFiles(location) if is_zip(location) else LocalFiles(location)
