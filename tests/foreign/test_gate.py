"""The gate on pairs from TensorFlow's converter, litert-torch and ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
import tomlkit
from sklearn.metrics import roc_auc_score

import edge_derm
from edge_derm.errors import UserError
from edge_derm.testing import assert_no_accuracy_drop
from tests.foreign.pairs import SPEC, plain_script
from tests.tflite_damage import with_scrambled_weights

PAIRS = ["onnx_pair", "litert_pair", pytest.param("keras_pair", marks=pytest.mark.portability)]


@pytest.fixture(params=PAIRS)
def pair(request):
    return request.getfixturevalue(request.param)


def spoiled(file, folder):
    """Its int8 weights have changed places."""
    out = folder / f"spoiled{file.suffix}"
    if file.suffix == ".tflite":
        out.write_bytes(with_scrambled_weights(file.read_bytes()))
        return out
    model = onnx.load(file)
    largest = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = np.random.default_rng(0).permutation(bytearray(largest.raw_data)).tobytes()
    onnx.save(model, out)
    return out


def test_a_faithful_pair_passes_with_the_scores_of_a_plain_script(pair, photos):
    report = assert_no_accuracy_drop(
        pair.int8, against=pair.fp32, spec=pair.spec, data=photos.folder
    )

    truth = photos.is_melanoma
    for scores, file in ((report.fp32, pair.fp32), (report.exported, pair.int8)):
        expected = plain_script(file, photos, pair.spec)
        assert (scores.images, scores.unusable) == (len(truth), 0)
        assert scores.auc == pytest.approx(roc_auc_score(truth, expected), abs=1e-4)
        assert scores.sensitivity == np.mean(expected[truth] >= 0.3)
        assert scores.specificity == np.mean(expected[~truth] < 0.3)
        answers = edge_derm.predict(file, photos.paths[:20], spec=pair.spec)
        found = [answer.probabilities["melanoma"] for answer in answers]
        assert found == pytest.approx(expected[:20], abs=1e-5)
    assert report.fp32.auc > 0.75
    assert "cannot know which images" in str(report)


def test_a_spoiled_int8_file_fails(pair, photos, tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)failed the gate.*AUC dropped"):
        assert_no_accuracy_drop(
            spoiled(pair.int8, tmp_path), against=pair.fp32, spec=pair.spec, data=photos.folder
        )


def test_the_other_backends_get_the_same_tensors(litert_pair, photos, monkeypatch):
    monkeypatch.setenv("EDGE_DERM_SKIP_BACKENDS", "gpu,micro")
    pair = litert_pair
    report = edge_derm.check(pair.int8, against=pair.fp32, spec=SPEC, data=photos.folder)
    assert [each.agrees for each in report.backends if "built-in" in each.name] == [True]


def test_the_command_fits_one_threshold_for_both_files_on_images_that_it_does_not_score(
    onnx_pair, photos, cli, tmp_path
):
    unfitted = {key: value for key, value in SPEC.items() if key != "threshold"}
    (tmp_path / "model.toml").write_text(tomlkit.dumps(unfitted), encoding="utf-8")
    options = ["--spec", "model.toml", "--data", photos.folder, "--json"]
    # The fitted threshold lies among many benign images, where rounding moves up to 3% of them.
    options += ["--budget", "specificity=0.05"]
    done = cli("check", onnx_pair.int8, "--against", onnx_pair.fp32, *options)
    report = json.loads(done.stdout)

    out = tmp_path / "fitted.toml"
    fitted = edge_derm.threshold(onnx_pair.fp32, spec=unfitted, data=photos.folder, out=out)
    assert (done.returncode, report["threshold"]) == (0, fitted.chosen.threshold)
    assert report["exported"]["images"] + fitted.chosen.images == len(photos.paths)
    assert fitted.chosen.sensitivity >= 0.9
    assert edge_derm.load(onnx_pair.int8, spec=out).threshold == fitted.chosen.threshold
    with pytest.raises(UserError, match="has no threshold"):
        edge_derm.predict(onnx_pair.int8, photos.paths[0], spec=unfitted)


def test_a_written_spec_keeps_the_images_that_chose_its_threshold_out_of_later_scores(
    onnx_pair, photos, tmp_path
):
    out = tmp_path / "fitted.toml"
    fitted = edge_derm.threshold(onnx_pair.fp32, spec=SPEC, data=photos.folder, out=out)
    evaluated = edge_derm.evaluate(onnx_pair.fp32, photos.folder, spec=out)
    gate = edge_derm.check(onnx_pair.int8, against=onnx_pair.fp32, spec=out, data=photos.folder)
    assert evaluated.images == gate.exported.images == len(photos.paths) - fitted.chosen.images
    assert evaluated.data.endswith("without the lesions that chose the threshold")
    tuning = edge_derm.evaluate(onnx_pair.fp32, photos.folder, spec=out, split="val")
    assert tuning.sensitivity == fitted.chosen.sensitivity
    assert "This is no test" in str(tuning)


def test_files_with_a_spec_each_are_compared_as_two_trainings(onnx_pair, litert_pair, photos):
    new, old, options = litert_pair.fp32, onnx_pair.fp32, {"data": photos.folder}
    report = edge_derm.check(
        new, against=old, spec=SPEC | {"threshold": 0.1}, against_spec=SPEC, **options
    )
    assert report.drops["specificity"].verdict == "fail"
    assert (report.verdict, report.equal_sensitivity.drop.value) == ("pass", 0)
    assert "Specificity at sensitivity 0.9" in str(report)


def test_loaded_files_with_equal_specs_are_one_model_unless_told_otherwise(onnx_pair, photos):
    new, old = (edge_derm.load(file, spec=SPEC) for file in (onnx_pair.int8, onnx_pair.fp32))
    assert not edge_derm.check(new, against=old, data=photos.folder).equal_sensitivity
    assert edge_derm.check(
        new, against=old, against_spec=SPEC, data=photos.folder
    ).equal_sensitivity


def test_our_file_meets_another_tools_on_our_test_split(demo, onnx_pair):
    report = edge_derm.check(demo.gate.file, against=onnx_pair.fp32, spec=SPEC)
    assert report.exported == demo.gate.exported
    assert report.equal_sensitivity
    assert "cannot know which images" in str(report)


def test_check_says_what_it_lacks(onnx_pair, photos):
    with pytest.raises(UserError, match="--against"):
        edge_derm.check(onnx_pair.int8, spec=SPEC, data=photos.folder)
    with pytest.raises(UserError, match="--data"):
        edge_derm.check(onnx_pair.int8, against=onnx_pair.fp32, spec=SPEC)


def test_bench_scores_and_gates_the_outputs_of_its_own_process(pair, photos):
    options = {"spec": pair.spec, "data": photos.folder, "against": pair.fp32}
    (measured,) = edge_derm.bench(pair.int8, runs=2, **options).models
    report = edge_derm.check(pair.int8, **options)
    assert (measured.accuracy, measured.verdict) == (report.exported, "pass")
