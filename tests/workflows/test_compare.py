import json
import shutil

import pytest
from sklearn.metrics import roc_curve

import edge_derm
from edge_derm.data.generated import generate_lesions
from edge_derm.errors import UserError
from edge_derm.runs.folder import open_run
from tests.foreign.pairs import SPEC, plain_script


def test_another_tools_files_get_the_scores_of_a_plain_script(onnx_pair, photos):
    files, specs = [onnx_pair.fp32, onnx_pair.int8], [SPEC, SPEC | {"threshold": 0.6}]
    result = edge_derm.compare(*files, spec=specs, data=photos.folder, sensitivity=0.8)

    for model, file, spec in zip(result.models, files, specs, strict=True):
        expected = plain_script(file, photos, spec)
        false, true, _ = roc_curve(photos.is_melanoma, expected, drop_intermediate=False)
        equal = model.specificity_at_equal_sensitivity
        assert equal == pytest.approx(1 - false[true >= 0.8].min(), abs=0.005)
        assert model.sensitivity == (expected[photos.is_melanoma] >= spec["threshold"]).mean()
    first, second = result.models
    assert second.auc_change.value == pytest.approx(second.auc - first.auc)
    assert second.specificity_change.lower_bound <= 0 <= second.specificity_change.upper_bound


def test_runs_and_files_meet_on_images_that_none_has_seen(demo, onnx_pair, tmp_path):
    tested = [s for s in open_run(demo.training.run).samples_in("test") if "view1" in s.image]
    for sample in tested[:60]:
        (folder := tmp_path / "data" / sample.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(demo.data / sample.image, folder)
    options = {"size": 32, "epochs": 1, "pretrained": False, "model": "timm/test_resnet"}
    other = edge_derm.train(tmp_path / "data", out=tmp_path / "other", **options)
    unfitted = {key: value for key, value in SPEC.items() if key != "threshold"}

    result = edge_derm.compare([onnx_pair.int8, demo.gate.file, other], spec=unfitted)

    gate = edge_derm.check(demo.gate.file, against=other)
    assert result.left_out == gate.left_out >= len(open_run(other.run).seen)
    ours, theirs = result.models[1:]
    assert (ours.sensitivity, theirs.specificity) == (
        gate.exported.sensitivity,
        gate.fp32.specificity,
    )
    assert "was fitted on the" in str(result)


def test_a_caveat_counts_the_images_that_are_scored(demo, tmp_path):
    generate_lesions(tmp_path / "all", 60, seed=9)
    for number, image in enumerate(sorted((tmp_path / "all/images").glob("*view1.jpg"))):
        (folder := tmp_path / "data" / ("nevus", "melanoma")[number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copy(image, folder / f"IMG_{number:04}.jpg")
    options = {"size": 32, "epochs": 1, "pretrained": False, "model": "timm/test_resnet"}
    other = edge_derm.train(tmp_path / "data", out=tmp_path / "other", **options)

    result = edge_derm.compare(demo.training, other, data=tmp_path / "data")

    scored = len(open_run(other.run).samples_in("test"))
    assert result.left_out
    assert f"{scored} of the {scored} scored images have no patient" in str(result)


def test_a_file_without_its_run_is_not_taken_on_trust(demo, few_lesions, tmp_path):
    file = shutil.copy(demo.gate.file, tmp_path)
    with pytest.raises(UserError, match="--unseen"):
        edge_derm.compare(file, data=few_lesions)
    assert "rests on --unseen" in str(edge_derm.compare(file, data=few_lesions, unseen=True))


def test_models_that_look_for_different_classes_are_refused(demo, onnx_pair):
    with pytest.raises(UserError, match=r"looks for melanoma, and .* for malignant"):
        edge_derm.compare(
            demo.gate, onnx_pair.fp32, spec=SPEC | {"classes": ["malignant", "benign"]}
        )


def test_with_no_model_the_command_lists_the_runs(demo, cli, tmp_path):
    shutil.copytree(demo.training.run, tmp_path / "runs" / "first")
    (listed,) = json.loads(cli("compare", "--json").stdout)["runs"]
    assert (listed["run"], listed["exports"]) == ("runs/first", [demo.gate.file.name])
