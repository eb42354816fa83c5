"""Each image is decoded once, into a memory-mapped cache that is keyed by the file's content."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from platformdirs import user_cache_path

from edge_derm import images, progress
from edge_derm.data.duplicates import picture_hash
from edge_derm.errors import UnreadableImage, UserError
from edge_derm.files import is_held, remove_older, writing_to
from edge_derm.images import Pixels
from edge_derm.parallel import threaded_map

# Part of the folder's name. Raise it when decoding, resizing, the picture hash or _SCHEMA changes.
_VERSION = 2
_IMAGES_PER_COMMIT = 1000
_KEPT_DAYS = 30
_DAY_SECONDS = 86_400
_INDEX = "index.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, sha256 TEXT);
CREATE TABLE IF NOT EXISTS pictures (
    sha256 TEXT, size INTEGER, slot INTEGER, picture_hash TEXT, crc32 INTEGER, day_used INTEGER,
    PRIMARY KEY (size, sha256));
"""

# By folder, the lock that tells other processes, until this one ends, not to move any pixels.
_in_use: dict[Path, object] = {}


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
    with writing_to(file), file.open("wb") as output:
        count = sum(bool(output.write(image.tobytes())) for image in images)
    return PixelStack(size, np.arange(count), file)


def _pixel_file(size: int) -> Path:
    return cache_folder() / f"{size}.rgb"


def _today() -> int:
    return int(time.time() // _DAY_SECONDS)


def _read_slot(file: BinaryIO, slot: int, size: int) -> bytes:
    file.seek(slot * size * size * 3)
    return file.read(size * size * 3)


def _is_sound(index_file: Path) -> bool:
    try:
        with closing(sqlite3.connect(index_file)) as index:
            return bool(index.execute("PRAGMA quick_check").fetchone()[0] == "ok")
    except sqlite3.OperationalError as error:
        # Other codes speak of the disk, and not of the file.
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
            raise
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        pass
    return False


def _close_gaps(index: sqlite3.Connection, path: Path) -> None:
    """Move the last pictures into the free slots. The checksums catch what a kill leaves undone."""
    size = int(path.stem)
    query = "SELECT slot, rowid FROM pictures WHERE size=? ORDER BY slot DESC"
    rows = index.execute(query, (size,)).fetchall()
    free = sorted(set(range(len(rows))) - {slot for slot, _ in rows})
    with path.open("r+b") as file:
        for gap, (slot, row) in zip(free, rows, strict=False):
            pixels = _read_slot(file, slot, size)
            file.seek(gap * size * size * 3)
            file.write(pixels)
            index.execute("UPDATE pictures SET slot=? WHERE rowid=?", (gap, row))
        file.truncate(min(len(rows) * size * size * 3, file.seek(0, os.SEEK_END)))


def _forget_unused(index: sqlite3.Connection, folder: Path) -> None:
    if index.execute("DELETE FROM pictures WHERE day_used<?", (_today() - _KEPT_DAYS,)).rowcount:
        index.execute("DELETE FROM files WHERE sha256 NOT IN (SELECT sha256 FROM pictures)")
    for path in folder.glob("*.rgb"):
        with suppress(ValueError):
            _close_gaps(index, path)
    index.commit()
    # Contact sheets, FP32 outputs, and the caches of other releases.
    others = (
        file
        for file in folder.parent.glob("pixels-v*/**/*.*")
        if file.parent != folder or file.suffix == ".jpg"
    )
    remove_older(others, _KEPT_DAYS * _DAY_SECONDS)


def _join(index: sqlite3.Connection, folder: Path) -> None:
    """Become one of the cache's users, and tidy it if there is no other."""
    for lock in folder.glob("user-*"):
        if not is_held(lock):
            lock.unlink(missing_ok=True)
    if not any(folder.glob("user-*")):
        _forget_unused(index, folder)
    _in_use[folder] = FileLock(folder / f"user-{os.urandom(8).hex()}", thread_local=False).acquire()


@contextmanager
def _index() -> Iterator[sqlite3.Connection]:
    """The cache's index, for one process at a time."""
    folder = cache_folder().resolve()
    is_first_use = folder not in _in_use or not folder.exists()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds patients' pictures.
        with FileLock(folder / "lock"):
            if is_first_use and not _is_sound(folder / _INDEX):
                (folder / _INDEX).unlink()
            with closing(sqlite3.connect(folder / _INDEX)) as index:
                index.executescript(_SCHEMA)
                if is_first_use:
                    _join(index, folder)
                yield index
                index.commit()
    except (OSError, sqlite3.Error) as error:
        raise UserError(
            f"The cache in {folder} cannot be used: {getattr(error, 'strerror', None) or error}.\n"
            "Make room there or delete it, or set EDGE_DERM_CACHE to another folder."
        ) from error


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
    files = {h: path for h, path in zip(hashes, paths, strict=True) if isinstance(h, str)}
    with _index() as index:
        _pixel_file(size).touch()
        with _pixel_file(size).open("r+b") as file:
            known = _intact(index, file, files, size)
            known |= _add(index, file, {h: files[h] for h in files if h not in known}, size)
    return [known[digest] if isinstance(digest, str) else digest for digest in hashes]


def _intact(
    index: sqlite3.Connection, file: BinaryIO, wanted: dict[str, Path], size: int
) -> dict[str, CachedImage | UnreadableImage]:
    """Wrong pixels would give wrong scores without a sign, so each picture is checked."""
    query = "SELECT sha256, picture_hash, slot, crc32 FROM pictures WHERE size=? ORDER BY slot"
    found: dict[str, CachedImage | UnreadableImage] = {
        digest: CachedImage(digest, look, slot)
        for digest, look, slot, crc32 in index.execute(query, (size,))
        if digest in wanted and zlib.crc32(_read_slot(file, slot, size)) == crc32
    }
    index.executemany(
        "UPDATE pictures SET day_used=:day WHERE size=:size AND sha256=:digest AND day_used!=:day",
        ({"day": _today(), "size": size, "digest": digest} for digest in found),
    )
    return found


def _add(
    index: sqlite3.Connection, file: BinaryIO, paths: dict[str, Path], size: int
) -> dict[str, CachedImage | UnreadableImage]:
    def decode(digest: str) -> tuple[str, tuple[bytes, str] | UnreadableImage]:
        try:
            picture = images.open_picture(paths[digest], size)
        except UnreadableImage as error:
            return digest, error
        if _sha256(paths[digest]) != digest:
            return digest, UnreadableImage("it changed while it was being read")
        return digest, (images.resize(picture, size).tobytes(), picture_hash(picture))

    added: dict[str, CachedImage | UnreadableImage] = {}
    decoded = progress.track(threaded_map(decode, paths), "Decoding images", len(paths))
    slot = file.seek(0, os.SEEK_END) // (size * size * 3)
    file.seek(slot * size * size * 3)
    while len(added) < len(paths):
        for digest, result in islice(decoded, _IMAGES_PER_COMMIT):
            if isinstance(result, UnreadableImage):
                added[digest] = result
                continue
            pixels, look = result
            file.write(pixels)
            added[digest] = CachedImage(digest, look, slot)
            row = (digest, size, slot, look, zlib.crc32(pixels), _today())
            index.execute("REPLACE INTO pictures VALUES (?, ?, ?, ?, ?, ?)", row)
            slot += 1
        file.flush()
        index.commit()
    return added
