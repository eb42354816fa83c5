import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

import edge_derm
from edge_derm.data.samples import Sample, fingerprint_of
from edge_derm.errors import UserError
from edge_derm.runs.split_file import read_split, write_split


@pytest.mark.parametrize("name", ["run.json", "split.csv", "weights.safetensors"])
def test_a_file_that_was_cut_short_is_named(run_copy, name):
    os.truncate(run_copy / name, (run_copy / name).stat().st_size // 2)
    with pytest.raises(UserError, match=name):
        edge_derm.evaluate(run_copy)


def test_a_run_from_a_newer_release_asks_for_an_upgrade(run_copy):
    (run_copy / "run.json").write_text(json.dumps({"format_version": 99}), encoding="utf-8")
    with pytest.raises(UserError, match="Upgrade edge-derm"):
        edge_derm.load(run_copy)


def test_a_run_of_format_version_1_opens_and_can_be_built_on(run_copy, demo, few_lesions):
    record = json.loads((run_copy / "run.json").read_bytes())
    keys = """model backbone pretrained task classes positive_class size seed target_sensitivity
        data id created threshold best_epoch validation notice hardware versions"""
    recipe = {"epochs": 16, "batch_size": 64, "augmentation": {"zoom": [0.85, 1.45]}}
    old = {key: record[key] for key in keys.split()} | {"format_version": 1, "recipe": recipe}
    (run_copy / "run.json").write_text(json.dumps(old), encoding="utf-8")
    rows = (run_copy / "split.csv").read_text(encoding="utf-8").splitlines()
    columns = "".join(",".join(row.split(",")[:8]) + "\n" for row in rows)
    (run_copy / "split.csv").write_text(columns, encoding="utf-8")

    assert edge_derm.evaluate(run_copy).auc == pytest.approx(demo.gate.fp32.auc)
    child = edge_derm.train(few_lesions, from_run=run_copy, epochs=0, out=run_copy.with_name("new"))
    assert child.size == demo.training.size


@given(
    st.sampled_from(["", "=", "+", "-", "@", "'"]),
    st.text(st.characters(codec="utf-8", min_codepoint=1)),
)
def test_any_name_survives_the_split_file_and_is_no_formula(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "split.csv"
    samples = [
        Sample(start + rest, "other", "g1", "test", "nevus", "00", "", ("patient:1", "lesion:2"))
    ]
    write_split(path, samples)
    assert read_split(path, fingerprint_of(samples)) == samples
    assert path.read_bytes().split(b"\r\n")[1].lstrip(b'"')[:1] not in (b"=", b"+", b"-", b"@")
