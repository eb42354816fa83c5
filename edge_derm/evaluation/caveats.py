"""The caveats that go with a score. They name no image, path or patient, so they can be shared."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from edge_derm.data.cache.pixels import PixelStack
from edge_derm.data.samples import Sample
from edge_derm.metadata import MIXED, ModelInfo
from edge_derm.metrics.scores import Truth
from edge_derm.runs.folder import Run
from edge_derm.usability import why_unusable

_SKIP_REASONS = {
    "missing": "file missing",
    "ambiguous": "name fits several files",
    "unreadable": "file unreadable",
    "no_label": "label empty",
    "unknown_label": "label not understood",
    "vague_label": "label too vague for the task",
    "conflict": "labels in conflict",
    "lookalike": "possible copy in another split",
    "unlisted": "not listed with a label",
    "no_class": "the model has no such class",
}
_KINDS_OF_IMAGE = ("dermoscopic", "clinical", "generated")

NOT_A_TEST = {
    "train": "This is no test: the model was trained on these images.",
    "val": "This is no test: these images set the model's calibration and threshold.",
}
RUN_NOT_FOUND = (
    "The model's run was not found, so nothing has checked that these images are new to it. "
    "That rests on --unseen alone."
)
SPLIT_BY_FINGERPRINT = (
    "The model's run was not found. The data is what the model was trained with, by its "
    "fingerprint, and was split again in the same way."
)
SPLIT_NOT_STATED = (
    "The data states no split, so this is the one that `data check` shows. Without --split, all "
    "of its images are scored."
)
NOT_THE_RUNS = "Images in the given folders that are not the run's, and were not scored: {:,}."
WITHOUT_KEYPOINTS = (
    "{:,} of the run's images were not found, and the run keeps no keypoints of them. Cropped or "
    "retaken pictures of those lesions may be among the scored images."
)
SEPARATE_IDS = (
    "Some patient or lesion ids equal those of the training images. That these are other patients "
    "rests on --ids separate alone."
)


def skipped(counts: Mapping[str, int], data: str) -> Iterator[str]:
    if counts:
        reasons = (
            f"{_SKIP_REASONS.get(kind, kind.replace('_', ' '))} ({count:,})"
            for kind, count in counts.items()
        )
        yield f"Images were left out when {data} was read: {', '.join(reasons)}."


def other_kinds(counts: Mapping[str, int], info: ModelInfo, images: str) -> Iterator[str]:
    for kind, count in counts.items():
        if info.data_kind == MIXED and kind == "generated":
            yield f"{count:,} of {images} are generated, and the model was trained on real images."
        elif kind != info.data_kind and {kind, info.data_kind} <= set(_KINDS_OF_IMAGE):
            yield (
                f"{count:,} of {images} are {kind}, and the model was trained on "
                f"{info.data_kind} images."
            )


def _count_without_ids(samples: Sequence[Sample]) -> int:
    """The images that have neither a patient's nor a lesion's id."""
    return sum(all(key.startswith("image:") for key in sample.ids) for sample in samples)


def without_ids(samples: Sequence[Sample]) -> Iterator[str]:
    if count := _count_without_ids(samples):
        yield (
            f"{count:,} of the {len(samples):,} scored images have no patient or lesion id. The "
            "intervals may be too narrow, and only their pictures show whether they are new."
        )


def unusable_photos(truth: Truth, pixels: PixelStack, info: ModelInfo) -> Iterator[str]:
    unusable = ~truth.usable
    if unusable.any():
        batches = pixels.subset(unusable.nonzero()[0]).batches()
        reasons = Counter(why_unusable(p, info.photo_limits) for batch in batches for p in batch)
        causes = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
        yield (
            f"Unusable photos: {unusable.sum():,} of {len(unusable):,}, with "
            f"{unusable[truth.positive].sum():,} {info.positive_class}. By cause: {causes}. They "
            "count as neither found nor cleared, against both sensitivity and specificity."
        )


def of_run(run: Run) -> Iterator[str]:
    """The caveats of every score of a run, from how its own data was read and split."""
    record = run.record
    if record.leak:
        yield f"The run's split leaks ({record.leak}), so scores on it prove nothing."
    if record.normalisation:
        yield "The model was first trained elsewhere. edge-derm cannot check what it has seen."
    if record.data.skipped is None and record.data.reading.skip_bad:
        yield "The run's data was read with --skip-bad. How much that left out is not recorded."
    yield from skipped(record.data.skipped or {}, "the run's data")
    yield from other_kinds(record.data.kinds, run.info, "the run's images")
    if count := _count_without_ids(run.samples):
        yield (
            f"{count:,} of the run's {len(run.samples):,} images have no patient or lesion id, so "
            "one patient may be in both training and test, and the scores may be too good."
        )
