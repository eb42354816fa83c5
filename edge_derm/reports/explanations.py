"""Writes a Grad-CAM overlay for each prediction."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from PIL import ImageOps

from edge_derm.files import write_whole
from edge_derm.images import open_picture, resize
from edge_derm.reports.gradcam import heat_of_labels, overlay
from edge_derm.runtimes.runner import Prediction, Runner

_OVERLAY_SIZE = (448, 448)


def with_overlays(
    runner: Runner, predictions: Iterable[Prediction], folder: Path, ending: str
) -> Iterator[Prediction]:
    """Each overlay is a PNG named after its image, and numbered if a namesake came first."""
    taken: set[str] = set()
    last_number: dict[str, int] = {}
    for prediction in predictions:
        if prediction.error or prediction.path is None:
            yield prediction
            continue
        name = stem = Path(prediction.path).stem
        # Some file systems ignore case.
        while name.casefold() in taken:
            last_number[stem] = last_number.get(stem, 1) + 1
            name = f"{stem}-{last_number[stem]}"
        taken.add(name.casefold())

        photo = open_picture(prediction.path, runner.size)
        (heat,) = heat_of_labels(runner, resize(photo, runner.size)[None])
        content, path = io.BytesIO(), folder / f"{name}{ending}"
        overlay(ImageOps.contain(photo, _OVERLAY_SIZE), heat).save(content, "PNG", compress_level=3)
        write_whole(path, content.getvalue())
        yield replace(prediction, explanation=str(path))
