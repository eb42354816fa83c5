import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edge_derm
from edge_derm.errors import UserError
from edge_derm.metadata import GateRecord, ModelInfo, TeacherRecord
from tests.networks import INFO
from tests.pictures import picture
from tests.robustness.damage import with_one_odd_value, with_wrong_bytes
from tests.tflite_damage import with_edited_info

FULL = replace(
    INFO,
    gate=GateRecord("pass", "LiteRT", {"auc": 0.01}, 100, 0.9, 0.9, 0.9, 0.8),
    teacher=TeacherRecord("big", "xception", 100, {"auc": 0.9}, {"auc": [0, -0.01, 0.01]}),
    left_in_float=("head",),
)


def test_metadata_comes_back_as_it_was_written():
    assert ModelInfo.from_json(FULL.to_json(), "file") == FULL


@settings(max_examples=400)
@given(with_one_odd_value(json.loads(FULL.to_json())))
def test_odd_metadata_is_refused_or_still_flags_a_sure_melanoma(document):
    with suppress(UserError):
        info = ModelInfo.from_json(json.dumps(document).encode(), "file")
        assert info.label([0, 1]) == "melanoma"
        assert str(info.teacher)
        assert np.isfinite([info.size * 1.0, *vars(info.photo_limits).values()]).all()


@pytest.mark.parametrize(
    "change",
    [
        {"threshold": float("nan")},
        {"threshold": 7},
        {"threshold": False},
        {"size": 64},
        {"classes": ["a", "b", "melanoma"]},
        {"photo_limits": {"dark_level": "x"}},
    ],
    ids=str,
)
def test_metadata_that_does_not_fit_the_network_is_named(tiny_files, tmp_path, change):
    file = tmp_path / "odd.tflite"
    file.write_bytes(with_edited_info(tiny_files[".tflite"].read_bytes(), **change))
    with pytest.raises(UserError, match=r"metadata in .*odd\.tflite is damaged"):
        edge_derm.load(file).predict(picture(0))


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
@given(lost=st.integers(0, 20), data=st.data())
def test_a_file_cut_anywhere_is_named_or_answers_as_before(tiny_files, suffix, lost, data):
    whole = tiny_files[suffix]
    file, content = whole.with_stem("cut"), whole.read_bytes()
    file.write_bytes(content[: -data.draw(st.integers(2**lost, 2 ** (lost + 1)))])
    try:
        answer = edge_derm.load(file).predict(picture(0))
    except UserError as error:
        assert file.name in str(error)  # noqa: PT017
    else:
        assert answer == edge_derm.load(whole).predict(picture(0))


@given(data=st.data())
def test_wrong_bytes_in_an_onnx_file_give_probabilities_or_a_clear_error(tiny_files, data):
    file, content = tiny_files[".onnx"].with_stem("wrong"), tiny_files[".onnx"].read_bytes()
    # The metadata is at the end.
    file.write_bytes(content[:-3000] + data.draw(with_wrong_bytes(content[-3000:])))
    with suppress(UserError):
        (answer,) = edge_derm.load(file).predict(picture(0))
        assert sum(answer.probabilities.values()) == pytest.approx(1)
