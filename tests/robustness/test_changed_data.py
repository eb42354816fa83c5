"""The data, or the run's place, changes after training."""

import csv
import logging
import shutil

import pytest

import edge_derm
from edge_derm.errors import UserError
from edge_derm.runs.folder import open_run
from edge_derm.testing import assert_no_accuracy_drop
from tests.robustness.tiny import TINY


def write_table(data, rows):
    with (data / "final.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["image", "lesion_id", "target"], *rows.values()])


@pytest.fixture(scope="module")
def coded(few_lesions, tmp_path_factory):
    """A release whose data can only be read with options."""
    place = tmp_path_factory.mktemp("coded")
    data = shutil.copytree(few_lesions / "images", place / "data")
    with (few_lesions / "labels.csv").open(encoding="utf-8-sig") as file:
        _, *table = csv.reader(file)
    rows = {name: [name, lesion, int(kind == "melanoma")] for name, lesion, kind in table}
    write_table(data, rows)
    stale = "".join(f"{name},{1 - target}\n" for name, _, target in rows.values())
    (data / "draft.csv").write_text(f"image,target\n{stale}", encoding="utf-8")
    run = edge_derm.train(data / "final.csv", positive="1", out=place / "release/run", **TINY).run
    file = edge_derm.export(run, target="onnx", out=place / "release/model.onnx").file
    return file, data, rows, open_run(run).samples_in("test")


@pytest.fixture
def moved(coded, tmp_path):
    return shutil.copytree(coded[1], tmp_path / "moved")


def test_a_run_beside_the_file_is_found_and_reads_its_data_as_in_training(coded, moved):
    file, _, rows, test = coded
    assert edge_derm.check(file, data=moved).test_set_changes == []
    name, lesion, target = rows[test[0].image]
    write_table(moved, rows | {name: [name, lesion, 1 - target]})
    with pytest.raises(AssertionError, match="1 labelled differently"):
        assert_no_accuracy_drop(file, data=moved, allow_inconclusive=True)


def test_its_options_do_not_reach_other_data(coded, lesions, tmp_path):
    names = [shutil.copy(image, tmp_path) for image in sorted(lesions.glob("images/*"))[:20]]
    write_table(tmp_path, {name: [name, i, i % 2] for i, name in enumerate(names)})
    with pytest.raises(UserError, match="--positive"):
        edge_derm.evaluate(coded[0], tmp_path)


def test_a_table_that_has_become_unreadable_fails_the_regression_test(coded, moved):
    file, _, rows, test = coded
    write_table(moved, rows | {test[0].image: [test[0].image, "x", "pending"]})
    with pytest.raises(AssertionError, match="its labels cannot be read"):
        assert_no_accuracy_drop(file, data=moved, allow_inconclusive=True)


@pytest.mark.parametrize("keep_tables", [False, True])
def test_renamed_images_are_found_with_no_warning(coded, moved, caplog, keep_tables):
    for number, path in enumerate(sorted(moved.iterdir())):
        if path.suffix != ".csv":
            path.rename(moved / f"anonymous-{number}{path.suffix}")
        elif not keep_tables:
            path.unlink()
    report = edge_derm.check(coded[0], data=moved)
    assert (report.fp32.images, report.test_set_changes) == (len(coded[3]), [])
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_folder_that_is_gone_is_named(few_lesions, tmp_path):
    data = shutil.copytree(few_lesions, tmp_path / "data")
    trained = edge_derm.train(data, out=tmp_path / "run", **TINY)
    shutil.rmtree(data)
    with pytest.raises(UserError, match="data, which is missing"):
        edge_derm.evaluate(trained)


@pytest.mark.parametrize("name", ["weights.safetensors", "model.onnx", "model.tflite"])
def test_a_git_lfs_pointer_is_named(run, name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (run / name).write_text(pointer, encoding="utf-8")
    with pytest.raises(UserError, match="git lfs pull"):
        edge_derm.load(run if name.startswith("weights") else run / name)


def test_runs_in_subfolders_are_pointed_to(tiny_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_run, "runs/paper/adam")
    with pytest.raises(UserError, match=r"such as runs.paper.adam"):
        edge_derm.report()


@pytest.mark.parametrize("history", ['[{"training_loss": 1}]', "3", "[[1]]"])
def test_a_damaged_history_costs_the_report_only_its_curves(run, history):
    (run / "history.json").write_text(history, encoding="utf-8")
    assert "AUC" in edge_derm.report(run).file.read_text(encoding="utf-8")
