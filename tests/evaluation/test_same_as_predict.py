"""Scores are counted from the labels that `predict` gives."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

import edge_derm
from tests.evaluation.clinics import DIAGNOSES, change_table, read_table, write_table

CLASSES = {
    "melanoma": {"melanoma": "melanoma", "nevus": "other", "bcc": "other"},
    "malignant": {"melanoma": "malignant", "nevus": "benign", "bcc": "malignant"},
    "diagnosis": {"melanoma": "melanoma", "nevus": "nevus", "bcc": "basal cell carcinoma"},
}


def darken(path):
    Image.open(path).point(lambda level: level // 12).save(path, quality=95)


def save_as(form, source, stem):
    """The photo as cameras and people save it, or spoilt."""
    photo, path = Image.open(source), stem.with_suffix(".png" if form == "png" else ".jpg")
    exif = Image.Exif()
    if form == "large":
        photo = photo.resize((900, 600))
    elif form == "turned":
        exif[0x0112] = 6
    elif form == "blurred":
        photo = photo.filter(ImageFilter.GaussianBlur(5))
    elif form == "grey":
        photo = photo.convert("L")
    photo.save(path, exif=exif)
    if form == "dark":
        darken(path)
    return path


FORMS = st.sampled_from(["jpeg", "png", "large", "turned", "dark", "blurred", "grey"])


@pytest.mark.parametrize("task", CLASSES)
@settings(max_examples=5)
@given(
    photos=st.lists(st.tuples(st.integers(0, 29), FORMS), min_size=8, max_size=16),
    quantile=st.floats(0.1, 0.9),
)
def test_the_confusion_table_is_the_count_of_predicts_labels(
    task, run_for, other_clinic, tmp_path_factory, photos, quantile
):
    place, clinic = tmp_path_factory.mktemp("drawn"), read_table(other_clinic)
    (data := place / "data").mkdir()
    rows = []
    # Every class is there, one photo twice, and one that is unusable.
    always = [(0, "jpeg"), (0, "jpeg"), (1, "png"), (2, "large"), (5, "dark")]
    for number, (patient, form) in enumerate([*always, *photos]):
        path = save_as(form, other_clinic / clinic[patient]["image"], data / f"photo{number}")
        rows.append(clinic[patient] | {"image": path.name})
    write_table(data, rows)
    paths = [data / row["image"] for row in rows]

    run = shutil.copytree(run_for(task), place / "run")
    positive = CLASSES[task]["melanoma"]
    scores = [answer.probabilities[positive] for answer in edge_derm.predict(run, paths)]
    record = json.loads((run / "run.json").read_bytes())
    threshold = float(np.quantile(scores, quantile)) + 1e-5
    (run / "run.json").write_text(json.dumps(record | {"threshold": threshold}), encoding="utf-8")

    pairs = Counter(
        (CLASSES[task][row["diagnosis"]], answer.label)
        for row, answer in zip(rows, edge_derm.predict(run, paths), strict=True)
    )
    result = edge_derm.evaluate(run, data)
    table = {(true, said): n for true, row in result.confusion.items() for said, n in row.items()}
    assert +Counter(table) == pairs

    def count(is_positive, labels):
        return sum(
            n for (t, s), n in pairs.items() if (t == positive) == is_positive and s in labels
        )

    others = set(CLASSES[task].values()) - {positive}
    assert result.sensitivity * result.positives == pytest.approx(count(True, {positive}))
    assert result.specificity * (len(rows) - result.positives) == pytest.approx(
        count(False, others)
    )
    assert result.unusable_positives == count(True, {"unusable"}) > 0
    assert result.unusable == result.unusable_positives + count(False, {"unusable"})


def test_unusable_photos_count_alike_in_evaluate_the_gate_the_report_and_subgroups(
    run, stray_file, other, tmp_path
):
    """All 10 melanomas and 4 of the 20 others are too dark, so no threshold finds a melanoma."""
    rows = read_table(change_table(other, lambda *_: {"sex": "female"}))
    others = [row for row in rows if row["diagnosis"] != DIAGNOSES[0]]
    for row in [row for row in rows if row not in others] + others[:4]:
        darken(other / row["image"])
    labels = Counter(a.label for a in edge_derm.predict(run, [other / r["image"] for r in others]))

    evaluated = edge_derm.evaluate(stray_file, other, run=run, subgroups=True)
    report = edge_derm.report(run, data=other, file=stray_file, out=tmp_path / "report.html")
    (gate,) = report.gates
    for scores in (evaluated, report.fp32, gate.fp32, gate.exported):
        assert (scores.sensitivity, scores.specificity) == (0, labels["other"] / 20)
        assert (scores.unusable_positives, scores.unusable) == (10, 10 + labels["unusable"])
    for (women,) in (evaluated.subgroups, report.subgroups):
        assert (women.sensitivity.right, women.specificity.right) == (0, labels["other"])
    assert labels["unusable"] >= 4
    assert f"wrongly flagged {labels['melanoma']} of the 20 others" in report.summary[1]
    for document in (report.file, report.model_card):
        text = document.read_text(encoding="utf-8")
        assert "These images miss the target sensitivity of 90.0%" in text
        assert f"Unusable photos: {evaluated.unusable} of 30, with 10 melanoma" in text
        assert "By cause: 14 too dark" in text
    assert "</b>, called unusable" in report.file.read_text(encoding="utf-8")
