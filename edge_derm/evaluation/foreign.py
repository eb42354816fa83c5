"""Scores another tool's model: its images, its missing threshold, and doubts about its spec."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from edge_derm.config.defaults import SENSITIVITY
from edge_derm.data.diagnoses import recognise
from edge_derm.data.discovery.reading import ReadOptions
from edge_derm.data.samples import Sample
from edge_derm.data.tasks import find_task
from edge_derm.errors import UserError
from edge_derm.evaluation import caveats
from edge_derm.evaluation.data_role import read_labelled
from edge_derm.evaluation.held_out import HeldOut
from edge_derm.evaluation.selection import labelled_images, named, rows_of_split, with_both_classes
from edge_derm.metadata import LEAST_SPECIFICITY, ModelInfo
from edge_derm.metrics.scores import Scores
from edge_derm.metrics.threshold import fit_threshold, shortfall
from edge_derm.runtimes.foreign.runner import ForeignRunner
from edge_derm.runtimes.runner import Runner

UNKNOWN_TRAINING = (
    "edge-derm cannot know which images another tool's model was trained or tuned on. If it has "
    "seen any of these patients, its scores are too good."
)


def _counted_as_benign(samples: Sequence[Sample], info: ModelInfo) -> Iterator[str]:
    def is_cancer(name: str) -> bool | None:
        diagnosis = recognise(name)
        return diagnosis.malignant if diagnosis else None

    harmless = [name for name in info.classes if is_cancer(name) is False]
    for name in harmless:
        if count := sum(s.label == name and bool(is_cancer(s.diagnosis)) for s in samples):
            yield (
                f'{count:,} images of other cancers or their precursors count as "{name}", the '
                f"model's only class besides {info.positive_class}."
            )


def foreign_images(
    runner: Runner, data: Sequence[Path], options: ReadOptions, split: str | None = None
) -> HeldOut:
    """By default, the test split that `data` states, or else all but its training split."""
    if not data:
        raise UserError(
            f"{runner.file} is from another tool, so it has no test split.\n"
            "Give labelled images with --data."
        )
    info, task = runner.info, find_task(runner.info.task)
    dataset = read_labelled(data, info, options)
    names = {
        label: task.class_among(label, info.classes) for label in {s.label for s in dataset.samples}
    }
    samples = [replace(s, label=names[s.label] or s.label) for s in dataset.samples]
    dataset = replace(dataset, samples=samples)
    rows, notes = rows_of_split(dataset, split or "test", set())
    description = named(data, split or "test")
    if split is None and (notes or not rows):
        trained = set() if notes else set(rows_of_split(dataset, "train", set())[0])
        rows, notes = [row for row in range(len(samples)) if row not in trained], []
        description = named(data, None) + ", without its train split" * bool(trained)
    notes += _counted_as_benign([samples[row] for row in rows], info)
    return labelled_images(info, dataset, rows, description, None, notes)


def validation_images(runner: Runner, images: HeldOut) -> HeldOut:
    """The validation split of the data that `images` were taken from."""
    samples = [sample for sample in images.population if sample.split == "val"]
    positive_class = images.info.positive_class
    if len({sample.label == positive_class for sample in samples}) < 2:
        raise UserError(
            f"The data has too few images to fit a threshold for {runner.file}: its validation "
            f"split needs some with and some without {positive_class}.\n"
            "Add a threshold to the spec, or give more images."
        )
    return images.for_model(runner.info, samples)


def _without_tuning(images: HeldOut, is_tuning: Callable[[Sample], bool], words: str) -> HeldOut:
    rows = [row for row, sample in enumerate(images.samples) if not is_tuning(sample)]
    if not rows:
        return replace(images, data_caveats=[*images.data_caveats, caveats.NOT_A_TEST["val"]])
    if len(rows) == len(images.samples):
        return images
    description = f"{images.description}, without {words}"
    return with_both_classes(replace(images.subset(rows), description=description))


def made_ready(runner: Runner, images: HeldOut) -> tuple[Runner, HeldOut]:
    """Another tool's model with a threshold, and the images with its caveats.

    The images that chose the threshold, now or when the spec was written, are taken out.
    """
    if not isinstance(runner, ForeignRunner):
        return runner, images
    notes = [*images.data_caveats, UNKNOWN_TRAINING, *runner.caveats]
    if runner.has_threshold:
        images = replace(images, data_caveats=notes)
        fitted_on = runner.spec.fitted_groups(images.population)
        words = "the lesions that chose the threshold"
        return runner, _without_tuning(images, lambda sample: sample.group in fitted_on, words)
    tuning = validation_images(runner, images)
    probabilities, truth = runner.probabilities_of_all(tuning.pixels), tuning.truth
    runner.require_numbers(probabilities)
    fitted = fit_threshold(SENSITIVITY, probabilities, truth)
    notes.append(
        f"The spec of {runner.file.name} has no threshold, so {fitted.value:.4g} was fitted on the "
        f"{len(tuning.samples):,} images of the validation split, for a sensitivity of "
        f"{SENSITIVITY:g}."
    )
    if fitted.supported_sensitivity < SENSITIVITY:
        cases, name = len(set(truth.groups[truth.positive])), runner.info.positive_class
        notes.append(shortfall(SENSITIVITY, fitted.supported_sensitivity, cases, name))
    images = replace(images, data_caveats=notes)
    images = _without_tuning(images, lambda sample: sample.split == "val", "its validation split")
    return runner.with_threshold(fitted.value), images


def is_conversion(new: Runner, old: Runner) -> bool:
    """Two files with one spec are taken for one model, before and after it was quantized."""
    if not (isinstance(new, ForeignRunner) and isinstance(old, ForeignRunner)):
        return False
    return new.spec == old.spec and not old.is_other_training


def pair_made_ready(new: Runner, old: Runner, images: HeldOut) -> tuple[Runner, Runner, HeldOut]:
    """A conversion takes the threshold of the model that it was made from."""
    old, images = made_ready(old, images)
    if isinstance(new, ForeignRunner) and is_conversion(new, old):
        new = new.with_threshold(old.threshold)
    new, images = made_ready(new, images)
    return new, old, images


def spec_questions(runner: Runner, scores: Scores) -> Iterator[str]:
    """A wrong spec gives no error, only poor answers. So poor answers put the spec in doubt."""
    if not isinstance(runner, ForeignRunner):
        return
    name, (low, high) = runner.file.name, scores.auc_interval
    order = ", ".join(runner.spec.classes)
    pixels = "the normalisation (mean and std) and channels against the model's training code"
    if high < 0.5:
        cause = (
            f"output is not the probability of {order}. Name the class that it stands for."
            if len(runner.spec.classes) == 1
            else f"outputs are not in the order {order}. Keras and torchvision sort classes by "
            "their folders' names."
        )
        yield (
            f"Is the class order in the spec right? {name} is worse than chance (AUC "
            f"{scores.auc:.2f}), as a model is whose {cause}"
        )
    elif low <= 0.5:
        yield (
            f"Is the spec right? {name} is no better than chance (AUC {scores.auc:.2f}). Check "
            f"the class order ({order}), {pixels}."
        )
    elif min(scores.sensitivity, scores.specificity) < LEAST_SPECIFICITY:
        yield (
            f"Is the spec right? {name} gives nearly every image the same label. Check the "
            f"threshold, {pixels}."
        )
