"""Chooses the images to score a model on: by default, none that it was trained or tuned on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_derm.data.dataset import Dataset
from edge_derm.data.discovery.reading import ReadOptions
from edge_derm.data.samples import fingerprint_of, rows_in
from edge_derm.errors import UserError, unknown_name
from edge_derm.evaluation import caveats
from edge_derm.evaluation.data_role import Moved, interpret, read_labelled
from edge_derm.evaluation.held_out import DataRole, HeldOut
from edge_derm.evaluation.seen import ID_MEANINGS, unseen_by
from edge_derm.metadata import ModelInfo, notice_for
from edge_derm.runs.folder import Run, open_run, source_run
from edge_derm.runs.lineage import inherit_splits
from edge_derm.runs.run_images import data_folders, find_pixels
from edge_derm.system.files import PathLike

logger = logging.getLogger(__name__)


def run_of(model: Path, info: ModelInfo, stated: PathLike | None) -> Run | None:
    if model.is_dir():
        return open_run(model)
    return source_run(model, info, Path(stated) if stated else None)


def run_not_found(model: Path, info: ModelInfo, flag: str = "--run") -> UserError:
    return UserError(
        f'The run "{info.run_name}", which {model} came from, was not found.\n'
        f"Say where it is with {flag}."
    )


def own_split(run: Run, split: str, data: Sequence[Path] = ()) -> HeldOut:
    """One split of the run's own images. `data` only says where they are now."""
    samples, info = run.samples_in(split), run.info
    if leak := run.record.leak:
        logger.warning("Scores of %s prove nothing: %s.", run.path, leak)
    return HeldOut(
        description=f"the {split} split",
        data_role=DataRole.MOVED if data else DataRole.NONE,
        info=info,
        samples=samples,
        pixels=find_pixels(samples, run.record, data),
        population=run.samples,
        left_out=0,
        notice=info.notice,
        folders=data_folders(run.record, data),
        data_caveats=[*filter(None, [caveats.NOT_A_TEST.get(split)]), *caveats.of_run(run)],
    )


def images_to_judge(
    run: Run,
    data: Sequence[Path],
    options: ReadOptions,
    *,
    ids: str | None = None,
    split: str | None = None,
) -> HeldOut:
    """A split of the run (by default its test split), or the images of `data` that it has not seen.

    `ids` says what an id means that equals one of the run's. With `split`, only that split of
    `data` is taken.
    """
    if ids is not None and ids not in ID_MEANINGS:
        raise unknown_name("value of --ids", ids, ID_MEANINGS)
    if not data:
        options.require_unused()
        return own_split(run, split or "test")
    given = interpret(run, data, options, split or "test")
    if isinstance(given, Moved):
        images = own_split(run, split or "test", data)
        notes = [caveats.NOT_THE_RUNS.format(given.other_images)] if given.other_images else []
        notes = [*images.data_caveats, *notes]
        return replace(images, data_caveats=notes, has_unread_labels=given.has_unread_labels)
    rows, notes = rows_of_split(given, split, {s.sha256 for s in run.samples_in("test")})
    unseen = unseen_by(run, given.samples, rows, ids)
    notes += [*unseen.caveats, *caveats.of_run(run)]
    left_out = len(rows) - len(unseen.rows)
    return labelled_images(run.info, given, unseen.rows, named(data, split), left_out, notes)


def images_without_run(
    model: Path,
    info: ModelInfo,
    data: Sequence[Path],
    options: ReadOptions,
    *,
    unseen: bool,
    split: str | None = None,
) -> HeldOut:
    """The images of `data` for a file whose run was not found.

    If `data` has the fingerprint of the file's training data, its split is the run's. Any other
    data needs `unseen`, the user's confirmation that the model has seen none of it.
    """
    if not data:
        raise run_not_found(model, info)
    dataset = read_labelled(data, info, options)
    # A run with parents appends the fingerprint of their images to its own.
    if (info.data_fingerprint or "").startswith(fingerprint_of(dataset.samples)):
        rows, own = rows_in(split or "test", dataset.samples), split or "test"
        notes = [*filter(None, [caveats.NOT_A_TEST.get(own)]), caveats.SPLIT_BY_FINGERPRINT]
        left_out = 0 if split else len(dataset.samples) - len(rows)
        return labelled_images(info, dataset, rows, named(data, own), left_out, notes)
    if not unseen:
        raise UserError(
            f'The run "{info.run_name}", which {model} came from, was not found, so images that '
            "it was trained on cannot be left out.\nSay where it is with --run. Or pass --unseen "
            "if the model has seen none of these patients."
        )
    rows, notes = rows_of_split(dataset, split, set())
    notes.append(caveats.RUN_NOT_FOUND)
    return labelled_images(info, dataset, rows, named(data, split), None, notes)


def images_to_tune_on(
    run: Run, data: Sequence[Path], options: ReadOptions, ids: str | None = None
) -> HeldOut:
    """For a threshold: the run's validation images, or new ones of `data` in no test split."""
    if not data:
        options.require_unused()
    if not data or isinstance(interpret(run, data, options, "val"), Moved):
        return replace(own_split(run, "val", data), data_caveats=list(caveats.of_run(run)))
    images = images_to_judge(run, data, options, ids=ids)
    # With `--ids separate`, only the pictures can tie an image to the run's test split.
    tested = [replace(s, ids=()) if ids == "separate" else s for s in run.samples_in("test")]
    splits = inherit_splits(images.samples, tested)
    images = images.subset([row for row, sample in enumerate(splits) if sample.split != "test"])
    positive_class = run.info.positive_class
    if len({sample.label == positive_class for sample in images.samples}) < 2:
        raise UserError(
            f"Outside its test split, {images.description} does not have images both with and "
            f"without {positive_class}.\nTest images never choose a threshold. Give other images."
        )
    return replace(images, description=f"{images.description}, without its test split")


def also_unseen_by(run: Run, images: HeldOut, ids: str | None = None) -> HeldOut:
    """Those of the images that this second run has not seen either."""
    unseen = unseen_by(run, images.samples, range(len(images.samples)), ids)
    left_out = (images.left_out or 0) + len(images.samples) - len(unseen.rows)
    notes = [*images.data_caveats, *unseen.caveats]
    kept = images.subset(unseen.rows)
    return with_both_classes(replace(kept, left_out=left_out, data_caveats=notes))


def named(data: Sequence[Path], split: str | None) -> str:
    paths = " and ".join(map(str, data))
    return f"the {split} split of {paths}" if split else paths


def rows_of_split(
    dataset: Dataset, split: str | None, tested: set[str]
) -> tuple[list[int], list[str]]:
    """The rows that --split asks for, and any caveat. `tested` are the run's test images.

    An image is in the split that the data states, or else in the test split if it is in the run's.
    Where neither says anything, the split is the one that `train` would make.
    """
    samples = dataset.samples
    if split is None:
        return list(range(len(samples))), []
    stated = {
        sample.sha256: entry.split or entry.implied_split or "test" * (sample.sha256 in tested)
        for sample, entry in dataset.with_entries(samples)
    }
    if not any(stated.values()):
        return rows_in(split, samples), [caveats.SPLIT_NOT_STATED]
    return [row for row, sample in enumerate(samples) if stated.get(sample.sha256) == split], []


def labelled_images(
    info: ModelInfo,
    dataset: Dataset,
    rows: list[int],
    description: str,
    left_out: int | None,
    notes: list[str],
) -> HeldOut:
    skipped = dataset.count_skipped()
    kept = [row for row in rows if dataset.samples[row].label in info.classes]
    if foreign := sorted({dataset.samples[row].label for row in rows} - set(info.classes)):
        if not dataset.contents.options.skip_bad:
            raise UserError(
                f"The model has no class for {', '.join(foreign)}.\n"
                "Pass --skip-bad to leave those images out."
            )
        logger.warning("Skipped: the model has no class for %s.", ", ".join(foreign))
        skipped["no_class"] = len(rows) - len(kept)
    samples = [dataset.samples[row] for row in kept]
    return with_both_classes(
        HeldOut(
            description=description,
            data_role=DataRole.LABELLED,
            info=info,
            samples=samples,
            pixels=dataset.pixels.subset(kept),
            population=dataset.samples,
            left_out=left_out,
            notice=notice_for(info.data_kind, dataset.origin.kind),
            folders=dataset.contents.roots,
            data_caveats=[*notes, *caveats.skipped(skipped, "the scored data")],
        )
    )


def with_both_classes(images: HeldOut) -> HeldOut:
    positive_class, count = images.info.positive_class, len(images.samples)
    positives = sum(sample.label == positive_class for sample in images.samples)
    if not 0 < positives < count:
        seen = images.left_out
        after = f" after leaving out {seen:,} that training has seen" if seen else ""
        raise UserError(
            f"There are {positives:,} images with {positive_class} and {count - positives:,} "
            f"without in {images.description}{after}. Scores need both."
        )
    return images
