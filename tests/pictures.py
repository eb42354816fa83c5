"""Small pictures and data folders for tests."""

import zlib

import numpy as np
from PIL import Image


def picture(seed, size=(48, 36)):
    """Smooth random colours, different for every seed."""
    random = np.random.default_rng(zlib.crc32(str(seed).encode()))
    coarse = Image.fromarray(random.integers(256, size=(18, 18, 3), dtype=np.uint8))
    return coarse.resize(size, Image.Resampling.BICUBIC)


def add_pictures(folder, names):
    for name in names:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(name).save(path)
    return folder


def class_folders(folder, **counts):
    return add_pictures(
        folder, (f"{name}/{name}{i}.jpg" for name, n in counts.items() for i in range(n))
    )
