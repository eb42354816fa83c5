"""A run made from another must not be tested on what that one was trained or tuned on."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from edge_derm.data.groups import copies_among, groups_among, related_to
from edge_derm.data.samples import SPLITS, Sample

logger = logging.getLogger(__name__)


def inherit_splits(samples: Sequence[Sample], earlier: Sequence[Sample]) -> list[Sample]:
    """Each group that shares a patient, lesion or picture with `earlier` gets the split of that.

    Training comes before validation, and that before testing.
    """
    both, result = [*samples, *earlier], list(samples)
    for group in groups_among(both, copies_among(both)) if earlier else ():
        if splits := [both[row].split for row in group if row >= len(samples)]:
            split = min(splits, key=SPLITS.index)
            for row in (row for row in group if row < len(samples)):
                result[row] = replace(samples[row], split=split)
    if moved := sum(old.split != new.split for old, new in zip(samples, result, strict=True)):
        logger.info("%d images take the split that they, or their group, had before.", moved)
    return result


def already_learned(samples: Sequence[Sample], inherited: Sequence[Sample]) -> frozenset[str]:
    """The SHA-256 of the samples whose group an earlier run trained on."""
    trained = [sample for sample in inherited if sample.split == "train"]
    related = related_to(samples, trained) if trained else ()
    return frozenset(sample.sha256 for sample, seen in zip(samples, related, strict=False) if seen)
