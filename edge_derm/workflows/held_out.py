"""The labelled images on which a model is judged: never those that it was trained or tuned on."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge_derm.data.cache import PixelStack
from edge_derm.data.dataset import read_dataset, require_usable
from edge_derm.data.groups import related_to
from edge_derm.data.samples import ReadOptions, Sample, truth_of
from edge_derm.data.tasks import find_task
from edge_derm.errors import UserError
from edge_derm.metadata import ModelInfo, notice_for
from edge_derm.metrics.scores import Truth
from edge_derm.runs.folder import Run, open_run, source_run
from edge_derm.runs.run_images import ImagesNotFound, find_pixels

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeldOut:
    description: str
    samples: list[Sample]
    pixels: PixelStack
    truth: Truth
    left_out: int | None
    """Images left out because the run had seen them. None if the run is not there to ask."""
    notice: str


def run_of(model: Path, info: ModelInfo, stated: Path | None) -> Run | None:
    return open_run(model) if model.is_dir() else source_run(model, info, stated)


def run_not_found(model: Path, info: ModelInfo) -> UserError:
    return UserError(
        f'The run "{info.run_name}", which {model} came from, was not found.\n'
        "Say where it is with --run."
    )


def own_split(run: Run, split: str, data: Sequence[Path] = ()) -> HeldOut:
    """One split of the run's own images. `data` only says where they are now."""
    samples, info = run.samples_in(split), run.info
    truth = truth_of(samples, info.classes, info.positive_class)
    return HeldOut(
        f"the {split} split", samples, find_pixels(samples, run.record, data), truth, 0, info.notice
    )


def unseen_images(
    info: ModelInfo, run: Run | None, data: Sequence[Path], options: ReadOptions
) -> HeldOut:
    """The images of `data` that share no patient, lesion or picture with the run's training."""
    try:
        dataset = read_dataset(data, find_task(info.task), options, info.size)
        require_usable(dataset, options.skip_bad, splits_matter=False)
    except UserError:
        # The run's own images need no labels, and no flags to read them by: it has them already.
        if run and options == ReadOptions():
            with suppress(ImagesNotFound):
                own = own_split(run, "test", data)
                logger.warning(
                    "The labels in this data cannot be read, so only the run's own test split is "
                    "used."
                )
                return own
        raise

    samples, rows = dataset.samples, range(len(dataset.samples))
    left_out = None
    if run:
        tested = {sample.sha256 for sample in run.samples_in("test")}
        seen = related_to(samples, run.seen)
        kept = [row for row in rows if not seen[row] or samples[row].sha256 in tested]
        left_out = len(samples) - len(kept)
    else:
        kept = list(rows)
        logger.warning(
            "The model's run was not found (--run), so images that it trained on cannot be left "
            "out."
        )
    if left_out:
        logger.info(
            "Left out %d images that share a picture, or a patient or lesion id, with those that "
            "the run "
            "trained or was tuned on.",
            left_out,
        )

    if foreign := sorted({samples[row].label for row in kept} - set(info.classes)):
        if not options.skip_bad:
            raise UserError(
                f"The model has no class for {', '.join(foreign)}.\n"
                "Pass --skip-bad to leave those images out."
            )
        logger.warning("Skipped: the model has no class for %s.", ", ".join(foreign))
        kept = [row for row in kept if samples[row].label in info.classes]
    chosen = [samples[row] for row in kept]
    positives = sum(sample.label == info.positive_class for sample in chosen)
    if not 0 < positives < len(chosen):
        after = f" after leaving out {left_out:,} that the run has seen" if left_out else ""
        raise UserError(
            f"There are {positives:,} images with {info.positive_class} and "
            f"{len(chosen) - positives:,} "
            f"without{after}. Scores need both."
        )
    return HeldOut(
        description=" and ".join(map(str, data)),
        samples=chosen,
        pixels=dataset.pixels.subset(kept),
        truth=truth_of(chosen, info.classes, info.positive_class),
        left_out=left_out,
        notice=notice_for(info.data_kind, dataset.origin.kind),
    )
