"""Time and peak memory of every command, on the command line and through Python.

    python bench/commands.py DATA [--times N] [--only COMMAND...] [--through shell|python]

With --times, DATA is first enlarged by turned and cropped views, each with a lesion id of its own.
Ten times HAM10000 needs 9 GB of temporary space. Each command gets a new process, so both times
include imports. `data fetch` is left out, since it would time the network. Linux only.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image
from timing import print_table, seconds_and_peak_bytes

from edge_derm.data.dataset import read_dataset
from edge_derm.data.discovery.reading import ReadOptions
from edge_derm.data.samples import Sample
from edge_derm.data.tasks import TASKS
from edge_derm.system.csv_output import write_csv
from edge_derm.system.machine import describe_machine
from edge_derm.system.parallel import threaded_map

FUNCTIONS = {"data check": "check_data", "models": "list_models", "features": "measure_features"}
FILE = "run/exports/mobilenetv4-small-int8.tflite"
# So that export does the same work on all data, however little one epoch has taught.
ANY_DROP = "auc=1,sensitivity=1,specificity=1"


@dataclass(frozen=True)
class Step:
    command: str
    arguments: list[str] = field(default_factory=list)
    options: dict[str, object] = field(default_factory=dict)
    note: str = ""

    def on_the_command_line(self) -> list[str]:
        flags = (
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in self.options.items()
        )
        return ["-m", "edge_derm", *self.command.split(), *self.arguments, *flags]

    def in_python(self) -> list[str]:
        function = FUNCTIONS.get(self.command, self.command)
        call = f"(*{self.arguments!r}, **{self.options!r})" * (function != "--help")
        return ["-c", f"import edge_derm; {call and f'edge_derm.{function}{call}'}"]


WAYS = {"shell": Step.on_the_command_line, "python": Step.in_python}


def steps(data: str, image: str) -> Iterator[Step]:
    reading = {"skip_bad": True}
    moved = {"sensitivity": 0.8, "out": "moved.tflite", "budget": ANY_DROP}
    yield Step("--help")
    yield Step("models")
    yield Step("data check", [data], reading, "empty cache")
    yield Step("data check", [data], reading, "again")
    yield Step("train", [data], {"epochs": 1, "out": "run", **reading}, "one epoch")
    yield Step("export", ["run"], {"budget": ANY_DROP})
    yield Step("check", [FILE], {"budget": ANY_DROP})
    yield Step("evaluate", ["run"], note="the run")
    yield Step("evaluate", [FILE], note="the file")
    yield Step("predict", [FILE, data], note="the file, all images")
    yield Step("predict", ["run", image], note="the run, one image")
    yield Step("threshold", ["run"], note="the table")
    yield Step("threshold", [FILE], moved, "a new file, gated")
    yield Step("compare", ["run", FILE], note="the run and the file")
    yield Step("inspect", [FILE])
    yield Step("bench", [FILE])
    yield Step("report", ["run"])
    student = {"student": "mobilenetv4-small:64", "epochs": 1}
    yield Step("shrink", ["run"], student, "one student, one epoch")
    yield Step("reproduce", ["ddcnn-f", data], {"quick": True, **reading}, "ddcnn-f --quick")
    yield Step("features", [image])
    yield Step("android", [FILE], note="tools downloaded")
    yield Step("web", [FILE], note="tools downloaded")
    yield Step("demo")


def enlarge(source: Path, samples: list[Sample], times: int, folder: Path) -> None:
    def write_views(sample: Sample) -> list[list[str]]:
        views = []
        with Image.open(source / sample.image) as image:
            for view in range(times):
                name, margin = f"{sample.sha256[:16]}-{view}.jpg", 0.15 + view / (8 * times)
                box = [share * side for share in (margin, 1 - margin) for side in image.size]
                turned = image.convert("RGB").rotate(90 * view / times)
                turned.resize(image.size, box=box).save(folder / name, quality=90)
                views.append([name, f"{sample.group}-{view}", sample.diagnosis])
        return views

    folder.mkdir()
    table = [view for views in threaded_map(write_views, samples) for view in views]
    write_csv(folder / "labels.csv", ["image", "lesion_id", "diagnosis"], table)


def measure(arguments: list[str], folder: Path) -> str:
    environment = os.environ | {"EDGE_DERM_CACHE": str(folder / "cache")}
    command = [sys.executable, *arguments]
    seconds, peak = seconds_and_peak_bytes(command, cwd=folder, env=environment)
    return f"{seconds:,.{2 - (seconds >= 1) - (seconds >= 10)}f} s, {peak / 1e9:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--only", nargs="+", help="The later ones need train and export.")
    parser.add_argument("--through", choices=WAYS, help="By default, both.")
    given = parser.parse_args()
    data = given.data
    samples = read_dataset([data], TASKS["melanoma"], ReadOptions(), 32).samples
    image = str(data / samples[0].image)
    rows = []
    with tempfile.TemporaryDirectory() as work:
        if given.times > 1:
            enlarge(given.data, samples, given.times, data := Path(work, "enlarged"))
        for step in steps(str(data), image):
            if given.only and step.command not in given.only:
                continue
            rows.append({"Command": step.command, "": step.note})
            for way in [given.through] if given.through else WAYS:
                (folder := Path(work, way)).mkdir(exist_ok=True)
                rows[-1][way] = measure(WAYS[way](step), folder)
            print(*rows[-1].values(), sep=" | ", file=sys.stderr)
    print(f"\n{given.times * len(samples):,} images on {describe_machine()}.\n")
    print_table(rows)


if __name__ == "__main__":
    main()
