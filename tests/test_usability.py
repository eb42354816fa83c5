import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from PIL.ImageFilter import GaussianBlur

from bench.unusable_rates import VERSIONS
from edge_derm.data.discovery.inventory import Inventory
from edge_derm.images import open_picture, resize
from edge_derm.metadata import ModelInfo
from edge_derm.usability import PhotoLimits, why_unusable

INFO = ModelInfo("m", "melanoma", ("other", "melanoma"), "melanoma", 0.1, 64, "r", "1", "CC0", "x")
SIZES = st.integers(32, 299)


def reason_for(photo, size=160, limits=INFO.photo_limits):
    return why_unusable(resize(photo, size), limits)


def mole(skin=(215, 165, 140)):
    photo = Image.new("RGB", (300, 300), skin)
    ImageDraw.Draw(photo).ellipse((90, 70, 210, 220), tuple(value // 2 for value in skin))
    grain = np.random.default_rng(0).normal(1, 0.03, (75, 75, 1)).repeat(4, 0).repeat(4, 1)
    return Image.fromarray((np.asarray(photo) * grain).clip(0, 255).astype(np.uint8))


@given(SIZES)
def test_each_fault_gets_its_reason_at_any_model_size(size):
    assert {name: reason_for(change(mole()), size) for name, change in VERSIONS.items()} == {
        "as taken": None,
        "darkened to 35%": None,
        "blank": "blank",
        "exposure x0.1": "too dark",
        "exposure x2": "too bright",
        "blur of 2%": "blurred",
    }


@given(SIZES, st.tuples(*[st.integers(0, 255)] * 3))
def test_a_frame_of_any_one_colour_is_blank(size, colour):
    assert reason_for(Image.new("RGB", (50, 40), colour), size) == "blank"


@pytest.mark.parametrize("skin", [(247, 221, 205), (70, 45, 35), (120, 140, 80), (125, 145, 150)])
def test_pale_skin_dark_skin_and_a_colour_cast_are_usable(skin):
    assert reason_for(mole(skin)) is None


@pytest.mark.parametrize("colour", [(200, 200, 200), (60, 130, 40), (100, 150, 230)])
def test_grey_green_and_blue_pictures_are_not_skin(colour):
    assert reason_for(mole(colour)) == "not skin"


@pytest.mark.parametrize("size", [96, 160])
def test_a_dermoscopes_soft_rim_does_not_make_a_sharp_lesion_blurred(size):
    photo = Image.new("RGB", (300, 300), (215, 165, 140))
    ImageDraw.Draw(photo).ellipse((140, 140, 160, 160), (190, 135, 110))
    ImageDraw.Draw(rim := Image.new("L", photo.size)).ellipse((20, 20, 280, 280), 255)
    photo = Image.composite(photo, Image.new("RGB", photo.size), rim.filter(GaussianBlur(7)))
    assert reason_for(photo, size) is None
    assert reason_for(VERSIONS["blur of 2%"](photo), size) == "blurred"


def test_the_limits_travel_in_the_metadata():
    strict = replace(INFO, photo_limits=PhotoLimits(dark_level=240))
    limits = ModelInfo.from_json(strict.to_json(), "file").photo_limits
    assert reason_for(mole(), limits=limits) == "too dark"


def test_metadata_without_limits_or_with_more_of_them_opens_whole():
    document = json.loads(INFO.to_json())
    more = document | {"photo_limits": asdict(PhotoLimits()) | {"max_glare": 1}}
    del document["photo_limits"]
    for other in (document, more):
        assert ModelInfo.from_json(json.dumps(other).encode(), "file") == INFO


@pytest.mark.parametrize(
    ("name", "step", "most_refused"),
    [("ham10000", 40, 2), ("isic_archive", 1, 4), ("pad_ufes_20", 1, 1), ("acral", 4, 1)],
)
def test_real_photos_are_rarely_refused_even_when_darkened(real_data, name, step, most_refused):
    photos = [open_picture(path, 160) for path in Inventory(real_data / name).images[::step]]
    for version in ("as taken", "darkened to 35%"):
        assert sum(bool(reason_for(VERSIONS[version](p))) for p in photos) <= most_refused


@pytest.mark.parametrize("fault", ["blank", "exposure x0.1", "exposure x2", "blur of 2%"])
def test_nine_in_ten_spoiled_photos_are_caught(real_data, fault):
    paths = sorted((real_data / "ham10000/images").iterdir())[::80]
    caught = [bool(reason_for(VERSIONS[fault](open_picture(path, 160)))) for path in paths]
    assert np.mean(caught) >= 0.9
