"""Each release's own code, from git, makes a run and files. Today's code must agree with it."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import edge_derm
from tests.releases import released_files

pytestmark = pytest.mark.slow

TARGETS = {
    "0.1.0": ["tflite-fp32", "tflite-int8"],
    "0.2.0": ["tflite-fp32", "tflite-int8", "onnx", "onnx-int8"],
}
MAKE = """
import json, sys
from pathlib import Path
import edge_derm
from edge_derm.data.generated import generate_lesions

generate_lesions(Path("lesions"), 200, seed=3)
run = edge_derm.train("lesions", size=32, epochs=3, pretrained=False, out="run")
files = [
    edge_derm.export(run, target=target, ptq="int8" in target, budget=sys.argv[1]).file
    for target in sys.argv[2:]
]
images = sorted(Path("lesions/images").iterdir())[:60]
answers = {
    str(Path(model).resolve()): {
        "threshold": edge_derm.load(model).threshold,
        "auc": edge_derm.evaluate(model).auc,
        "predictions": [vars(each) for each in edge_derm.predict(model, images)],
    }
    for model in [run, *files]
}
Path("answers.json").write_text(json.dumps({"code": edge_derm.__file__, "models": answers}))
"""
ANY_DROP = "auc=0.9,sensitivity=0.9,specificity=0.9"


@pytest.fixture(scope="module", params=TARGETS)
def released(request, tmp_path_factory):
    """The folder that the release worked in, and its answers for each model there."""
    archive, targets = released_files(request.param), TARGETS[request.param]
    code, folder = tmp_path_factory.mktemp("code"), tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], input=archive, cwd=code, check=True)
    environment = os.environ | {"PYTHONPATH": str(code), "EDGE_DERM_CACHE": str(code / "cache")}
    command = [sys.executable, "-c", MAKE, ANY_DROP, *targets]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    answers = json.loads((folder / "answers.json").read_bytes())
    assert Path(answers["code"]).is_relative_to(code)
    assert len(answers["models"]) == 1 + len(targets)
    return folder, answers["models"]


def test_runs_and_files_give_the_answers_that_they_gave(released):
    folder, models = released
    for model, then in models.items():
        assert edge_derm.load(model).threshold == then["threshold"]
        assert edge_derm.evaluate(model).auc == pytest.approx(then["auc"], abs=1e-9)
        for old in then["predictions"]:
            (new,) = edge_derm.predict(model, folder / old["path"])
            assert new.probabilities == pytest.approx(old["probabilities"], abs=1e-5)
            label = old["label"]
            if old.get("reason") == "blurred" and not new.reason:
                # As the changelog says, a photo whose middle half is sharp now gets its answer.
                is_flagged = old["probabilities"]["melanoma"] >= then["threshold"]
                label = "melanoma" if is_flagged else "other"
            # 0.1.0 had no label for unusable photos.
            assert new.label == label or (new.reason and "reason" not in old)


def test_the_gate_fails_only_the_files_that_the_changelog_says_to_export_again(released):
    _, (_, *files) = released
    for file in files:
        failed = edge_derm.check(file, budget=ANY_DROP).verdict == "fail"
        assert failed == bool(re.search(r"int8.*\.tflite$", file)), file


def test_exporting_again_gives_a_file_for_the_board_script_of_0_2_0(released, tmp_path):
    folder, (run, *_) = released
    file = edge_derm.export(run, ptq=True, budget=ANY_DROP, out=tmp_path / "model.tflite")
    assert file.verdict != "fail"
    photo = tmp_path / "lesion.jpg"
    photo.write_bytes(min((folder / "lesions/images").iterdir()).read_bytes())
    page = released_files("0.2.0", "docs/exported-files.md").decode()
    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    (expected,) = edge_derm.predict(file, photo)
    assert printed.split() == [expected.label, str(expected.probabilities["melanoma"])]
