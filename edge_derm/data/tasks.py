"""The three tasks: how diagnoses become a model's classes."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_derm.data.diagnoses import BENIGN, MALIGNANT, MELANOMA, NOT_MELANOMA, Diagnosis
from edge_derm.errors import unknown_name


@dataclass(frozen=True)
class Task:
    name: str
    positive_class: str
    positive: Diagnosis
    negative: Diagnosis

    def class_of(self, diagnosis: Diagnosis) -> str | None:
        """None if the diagnosis does not settle this task."""
        if self.name == "malignant":
            return {True: "malignant", False: "benign", None: None}[diagnosis.malignant]
        if self.name == "diagnosis" and diagnosis.name:
            return diagnosis.name
        # "Other" includes other cancers, so it must never be shown as "benign".
        rest = "benign" if self.name == "diagnosis" and diagnosis.malignant is False else "other"
        return {True: "melanoma", False: rest, None: None}[diagnosis.melanoma]

    def classes(self, labels: Iterable[str]) -> tuple[str, ...]:
        """The order of a model's outputs. Of two classes, the positive one is second."""
        return (*sorted(set(labels) - {self.positive_class}), self.positive_class)


TASKS = {
    task.name: task
    for task in (
        Task("melanoma", "melanoma", MELANOMA, NOT_MELANOMA),
        Task("malignant", "malignant", MALIGNANT, BENIGN),
        Task("diagnosis", "melanoma", MELANOMA, NOT_MELANOMA),
    )
}


def find_task(name: str) -> Task:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    return TASKS[name]
