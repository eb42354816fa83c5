"""Time and peak memory of `data check` and `train`, on HAM10000 and on ten times as many images.

    python bench/data_scale.py HAM10000_FOLDER

The large set is made of turned and cropped views, each given a lesion id of its own. It needs
about 8 GB of temporary space. Linux only.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from tabulate import tabulate

from edge_derm.data.tables import write_csv
from edge_derm.machine import describe_machine
from edge_derm.parallel import threaded_map

TIMES = 10


def enlarge(source: Path, folder: Path) -> None:
    with (source / "HAM10000_metadata.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    paths = {path.stem: path for path in source.rglob("*.jpg")}

    def write_views(row: dict[str, str]) -> list[list[str]]:
        views = []
        with Image.open(paths[row["image_id"]]) as image:
            for view in range(TIMES):
                name, margin = f"{row['image_id'][5:]}-{view}.jpg", image.width * (0.15 + view / 80)
                box = (margin, margin, image.width - margin, image.height - margin)
                image.rotate(9 * view).resize(image.size, box=box).save(folder / name, quality=90)
                views.append([name, f"{row['lesion_id'][4:]}-{view}", row["dx"]])
        return views

    folder.mkdir()
    table = [view for views in threaded_map(write_views, rows) for view in views]
    write_csv(folder / "labels.csv", ["image", "lesion_id", "dx"], table)


def measure(cache: Path, *arguments: object) -> tuple[str, str]:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "edge_derm", *map(str, arguments)],
        env=os.environ | {"EDGE_DERM_CACHE": str(cache)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"edge-derm {' '.join(map(str, arguments))} failed.")
    return f"{time.perf_counter() - started:.1f}", f"{usage.ru_maxrss * 1024 / 1e9:.2f}"


def main() -> None:
    source, rows = Path(sys.argv[1]), []
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        enlarge(source, work / "large")
        for name, data in (("as it is", source), (f"{TIMES} times", work / "large")):
            commands = {
                "data check, empty cache": ["data", "check", data],
                "data check, again": ["data", "check", data],
                "train --epochs 1": ["train", data, "--epochs", 1, "--out", work / name],
            }
            for title, arguments in commands.items():
                rows.append([name, title, *measure(work / "cache", *arguments, "--skip-bad")])
    print(f"{describe_machine()}\n")
    print(
        tabulate(rows, ["Data", "Command", "Seconds", "Peak GB"], "github", disable_numparse=True)
    )


if __name__ == "__main__":
    main()
