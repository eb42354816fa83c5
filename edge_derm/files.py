"""Finding files as people leave them, and writing files that appear whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_derm.errors import UserError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def as_paths(paths: Paths | None) -> list[Path]:
    """One path, several or none, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(p) for p in paths or ()]


def _is_hidden(name: str) -> bool:
    # "~$" starts the lock file that Excel keeps beside an open workbook.
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir")


def visible_files(folder: Path) -> Iterator[Path]:
    """Every file below `folder` in a fixed order. Linked folders are followed, once each."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        base = Path(parent)
        yield from (base / name for name in sorted(names) if not _is_hidden(name))


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` in one step, so that a kill or a full disk leaves the earlier file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_occupied(path: Path) -> bool:
    return path.is_file() or any(visible_files(path))


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Create `folder`, and keep other processes from working in it meanwhile."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another edge-derm is writing to {folder} right now.") from None
    with held:
        yield
