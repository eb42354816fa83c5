"""A set of labelled images that a model is scored on."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from edge_derm.data.cache.pixels import PixelStack
from edge_derm.data.samples import Sample, count_kinds, labelled_content, truth_of
from edge_derm.data.subgroups import subgroup_members, with_table_traits
from edge_derm.data.tasks import find_task
from edge_derm.evaluation import caveats
from edge_derm.metadata import ModelInfo
from edge_derm.metrics.auc import Booleans, Floats
from edge_derm.metrics.scores import Truth
from edge_derm.runs.folder import Run
from edge_derm.runs.run_images import pixels_in
from edge_derm.usability import UNUSABLE


class DataRole(StrEnum):
    """How the DATA argument was interpreted."""

    NONE = "none"
    MOVED = "moved"
    LABELLED = "labelled"

    @property
    def sentence(self) -> str:
        return {
            DataRole.NONE: "The images and their labels are the run's own.",
            DataRole.MOVED: "The run's own images were found in DATA. The labels are the run's.",
            DataRole.LABELLED: "The images and their labels were read from DATA.",
        }[self]


@dataclass(frozen=True)
class ImageScore:
    image: str
    """Its path within its data folder."""
    label: str
    """Its true class."""
    predicted: str
    """The label that `predict` gives it, which can be "unusable"."""
    probability: float
    """Of the positive class."""
    probabilities: dict[str, float]
    group: str
    """The same for all images of one patient or lesion."""


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    description: str
    data_role: DataRole
    info: ModelInfo
    """Of the model to be scored."""
    samples: list[Sample]
    pixels: PixelStack
    population: Sequence[Sample]
    """All images of the data that `samples` were taken from."""
    left_out: int | None
    """Images left out because the run had seen them. None if the run was not found."""
    notice: str
    folders: list[Path]
    data_caveats: Sequence[str] = ()
    """Those of `caveats` that come from how the images were read and chosen."""
    has_unread_labels: bool = False

    @cached_property
    def truth(self) -> Truth:
        truth = truth_of(self.samples, self.info.classes, self.info.positive_class)
        return truth.with_photo_check(self.pixels.batches(), self.info.photo_limits)

    @property
    def caveats(self) -> list[str]:
        """The limitations of a score on these images, in sentences that can be shared."""
        found = list(self.data_caveats)
        if self.data_role is DataRole.LABELLED:  # A run's own images have the run's caveats.
            found += caveats.other_kinds(count_kinds(self.samples), self.info, "the scored images")
            found += caveats.without_ids(self.samples)
        found += caveats.unusable_photos(self.truth, self.pixels, self.info)
        if self.left_out:
            found.append(f"Images left out because training has seen them: {self.left_out:,}.")
        return list(dict.fromkeys(found))

    @property
    def fingerprint(self) -> str:
        """Changes with any image or label, but not with names or order."""
        lines = "\n".join(map(" ".join, labelled_content(self.samples)))
        return hashlib.sha256(lines.encode("utf-8")).hexdigest()[:12]

    def subset(self, rows: Sequence[int]) -> "HeldOut":
        samples = [self.samples[row] for row in rows]
        return replace(self, samples=samples, pixels=self.pixels.subset(rows))

    def for_model(self, info: ModelInfo, others: Sequence[Sample] | None = None) -> "HeldOut":
        """These images, or `others` of their data, in this model's size, crop and class names.

        A label for which the model has no class becomes its first, negative class.
        """
        samples, pixels = others or self.samples, self.pixels
        if others or (info.size, info.crop) != (self.info.size, self.info.crop):
            pixels = pixels_in(samples, self.folders, info.size, info.crop)
        task, labels = find_task(info.task), {sample.label for sample in samples}
        names = {
            label: task.class_among(label, info.classes) or info.classes[0] for label in labels
        }
        samples = [replace(sample, label=names[sample.label]) for sample in samples]
        return replace(self, info=info, samples=samples, pixels=pixels)

    def is_test_split_of(self, run: Run) -> bool:
        return labelled_content(self.samples) == labelled_content(run.samples_in("test"))

    def changes_from(self, *runs: Run) -> list[str]:
        """How these images differ from the runs' test splits, unless they are other data."""
        now = dict(labelled_content(self.samples))
        splits = [dict(labelled_content(run.samples_in("test"))) for run in runs]
        if all(then.keys().isdisjoint(now) for then in splits):
            return []
        unread = "The test set may have changed: its labels cannot be read."
        changes = [unread] if self.has_unread_labels else []
        for run, then in zip(runs, splits, strict=True):
            counts = {
                "left out or missing": len(then.keys() - now.keys()),
                "new": len(now.keys() - then.keys()),
                "labelled differently": sum(then[i] != now[i] for i in then.keys() & now.keys()),
            }
            if kinds := [f"{count:,} {kind}" for kind, count in counts.items() if count]:
                changes.append(
                    f"The test set has changed from the {len(then):,} test images of the run "
                    f'"{run.info.run_name}": {", ".join(kinds)}.'
                )
        return changes

    def subgroup_members(self) -> dict[tuple[str, str], Booleans]:
        both = with_table_traits([*self.samples, *self.population], self.folders)
        return subgroup_members(both[: len(self.samples)], both)

    def image_scores(self, probabilities: Floats, info: ModelInfo) -> list[ImageScore]:
        rows = zip(self.samples, probabilities.tolist(), self.truth.usable, strict=True)
        return [
            ImageScore(
                image=sample.image,
                label=sample.label,
                predicted=info.label(row) if is_usable else UNUSABLE,
                probability=row[self.truth.positive_index],
                probabilities=dict(zip(info.classes, row, strict=True)),
                group=sample.group,
            )
            for sample, row, is_usable in rows
        ]

    def confusion(self, probabilities: Floats, info: ModelInfo) -> dict[str, dict[str, int]]:
        """Images by true class, then by `predict`'s label. "unusable" is there if any photo is."""
        labels = [*info.classes, *([] if self.truth.usable.all() else [UNUSABLE])]
        counts = {name: dict.fromkeys(labels, 0) for name in info.classes}
        for each in self.image_scores(probabilities, info):
            counts[each.label][each.predicted] += 1
        return counts
