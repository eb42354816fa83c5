"""Each image is decoded once, into a memory-mapped cache that is keyed by the file's content."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from edge_derm import images, progress
from edge_derm.data.duplicates import picture_hash
from edge_derm.errors import UnreadableImage
from edge_derm.images import Pixels
from edge_derm.parallel import threaded_map

# Part of the folder's name. Raise it when decoding, resizing or the picture hash changes.
_VERSION = 1
_IMAGES_PER_COMMIT = 1000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS pictures (
    sha256 TEXT, size INTEGER, slot INTEGER, picture_hash TEXT, PRIMARY KEY (size, sha256));
"""


def cache_folder() -> Path:
    root = os.environ.get("EDGE_DERM_CACHE") or user_cache_path("edge-derm", appauthor=False)
    return Path(root) / f"pixels-v{_VERSION}"


@dataclass(frozen=True)
class CachedImage:
    sha256: str
    picture_hash: str
    slot: int


@dataclass(frozen=True)
class PixelStack:
    """Images of one size in a file. Index it like an array of shape (n, size, size, 3)."""

    size: int
    slots: NDArray[np.intp]
    file: Path

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, indices: slice | Sequence[int] | NDArray[np.intp]) -> Pixels:
        slots = self.slots[indices]
        # A mapping that stayed open would count every image ever read as this process's memory.
        shape = (int(slots.max()) + 1, self.size, self.size, 3)
        return np.asarray(np.memmap(self.file, np.uint8, "r", shape=shape)[slots])

    def subset(self, indices: Sequence[int] | NDArray[np.intp]) -> "PixelStack":
        return PixelStack(self.size, self.slots[indices], self.file)

    def batches(self, batch_size: int = 64) -> Iterator[Pixels]:
        return (self[start : start + batch_size] for start in range(0, len(self), batch_size))


def stack(cached: Sequence[CachedImage], size: int) -> PixelStack:
    return PixelStack(size, np.array([image.slot for image in cached], np.intp), _pixel_file(size))


def derived_stack(images: Iterable[Pixels], size: int, file: Path) -> PixelStack:
    """Images that were computed rather than read, kept in a file of their own."""
    with file.open("wb") as output:
        count = sum(bool(output.write(image.tobytes())) for image in images)
    return PixelStack(size, np.arange(count), file)


def _pixel_file(size: int) -> Path:
    return cache_folder() / f"{size}.rgb"


@contextmanager
def _index() -> Iterator[sqlite3.Connection]:
    """The cache's index, for one process at a time."""
    folder = cache_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds patients' pictures.
    with FileLock(folder / "lock"), closing(sqlite3.connect(folder / "index.sqlite")) as index:
        index.executescript(_SCHEMA)
        yield index
        index.commit()


def _sha256(path: Path) -> str | UnreadableImage:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return UnreadableImage(error.strerror)


def content_hashes(paths: Sequence[Path]) -> list[str | UnreadableImage]:
    """Each file's SHA-256. Only files that changed since the last call are read."""
    results: dict[Path, str | UnreadableImage] = {}
    changed: dict[Path, tuple[bytes, str]] = {}
    with _index() as index:
        for path in paths:
            try:
                status = path.stat()
            except OSError as error:
                results[path] = UnreadableImage(error.strerror)
                continue
            # The change time catches an edit whose tool put the modification time back.
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            key = (os.fsencode(path.absolute()), stamp)
            if row := index.execute(
                "SELECT sha256 FROM files WHERE path=? AND stamp=?", key
            ).fetchone():
                results[path] = row[0]
            else:
                changed[path] = key
        hashes = progress.track(threaded_map(_sha256, changed), "Reading files", len(changed))
        for digest, (path, key) in zip(hashes, changed.items(), strict=True):
            results[path] = digest
            if isinstance(digest, str):
                index.execute("REPLACE INTO files VALUES (?, ?, ?)", (*key, digest))
    return [results[path] for path in paths]


def cache_images(paths: Sequence[Path], size: int) -> list[CachedImage | UnreadableImage]:
    """Put every image into the cache at `size`, decoding only those that are not there yet."""
    hashes = content_hashes(paths)
    with _index() as index:
        _pixel_file(size).touch()
        filled = _pixel_file(size).stat().st_size // (size * size * 3)
        # Someone may have deleted the pixels, to free the disk, and left the index.
        index.execute("DELETE FROM pictures WHERE size=? AND slot>=?", (size, filled))
        index.commit()
        rows = index.execute(
            "SELECT sha256, picture_hash, slot FROM pictures WHERE size=?", (size,)
        )
        known: dict[str, CachedImage | UnreadableImage] = {
            row[0]: CachedImage(*row) for row in rows
        }
        new = {
            h: path
            for h, path in zip(hashes, paths, strict=True)
            if isinstance(h, str) and h not in known
        }
        known |= _add(index, new, size, filled)
    return [known[digest] if isinstance(digest, str) else digest for digest in hashes]


def _add(
    index: sqlite3.Connection, files: dict[str, Path], size: int, slot: int
) -> dict[str, CachedImage | UnreadableImage]:
    def decode(digest: str) -> tuple[str, tuple[Pixels, str] | UnreadableImage]:
        try:
            picture = images.open_picture(files[digest], size)
        except UnreadableImage as error:
            return digest, error
        return digest, (images.resize(picture, size), picture_hash(picture))

    added: dict[str, CachedImage | UnreadableImage] = {}
    decoded = progress.track(threaded_map(decode, files), "Decoding images", len(files))
    with _pixel_file(size).open("r+b") as file:
        file.seek(slot * size * size * 3)
        while len(added) < len(files):
            for digest, result in islice(decoded, _IMAGES_PER_COMMIT):
                if isinstance(result, UnreadableImage):
                    added[digest] = result
                    continue
                file.write(result[0].tobytes())
                added[digest] = CachedImage(digest, result[1], slot)
                index.execute(
                    "INSERT INTO pictures VALUES (?, ?, ?, ?)", (digest, size, slot, result[1])
                )
                slot += 1
            # The pixels reach the disk first, so that the index never names any that are not there.
            file.flush()
            os.fsync(file.fileno())
            index.commit()
    return added
