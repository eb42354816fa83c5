"""`predict`: a label and probabilities for each image."""

import logging
from pathlib import Path

from edge_derm import progress
from edge_derm.data.inventory import without_masks
from edge_derm.errors import UserError
from edge_derm.files import PathLike, Paths, as_paths, visible_files
from edge_derm.images import is_image_name
from edge_derm.runtimes.loading import load
from edge_derm.runtimes.runner import Prediction

logger = logging.getLogger(__name__)

_QUICK_COUNT = 20


def _images_in(folder: Path) -> list[Path]:
    pictures = [file for file in visible_files(folder) if is_image_name(file)]
    images = without_masks(pictures, folder)
    if len(images) < len(pictures):
        logger.info("Left out %d masks in %s.", len(pictures) - len(images), folder)
    return images


def predict(model: PathLike, paths: Paths) -> list[Prediction]:
    """Label image files, and all images below folders. An unreadable one gets an `error`."""
    runner = load(model)
    info, given = runner.info, as_paths(paths)
    images = [image for path in given for image in (_images_in(path) if path.is_dir() else [path])]
    if not images:
        raise UserError(f"There are no images in {' or '.join(map(str, given))}.")
    if len(given) == 1 and not given[0].exists():
        raise UserError(f"{given[0]} does not exist.")
    if info.gate and info.gate.verdict == "fail":
        logger.warning(
            "%s failed the gate: it is less accurate than the model that it came from.", model
        )
    logger.info("The %s threshold is %.3g. %s", info.positive_class, info.threshold, info.notice)
    results = runner.stream(images)
    # For a few images, drawing a progress bar would take longer than the work.
    return list(
        progress.track(results, "Predicting", len(images))
        if len(images) > _QUICK_COUNT
        else results
    )
