import csv
import io
import shutil
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from edge_derm.data.copies.keypoints import Keypoints, keypoints_of
from edge_derm.data.copies.search import find_views
from edge_derm.data.copies.shortlist import shortlist
from edge_derm.data.groups import clusters
from edge_derm.system import parallel
from tests.pictures import picture


def as_jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return Image.open(file)


def views_among(images):
    return {tuple(sorted(pair)) for pair in find_views([keypoints_of(each) for each in images])}


def cropped(image, cut, left, top):
    corner = cut * np.array([left, top]) * image.size
    return image.crop((*corner, *(corner + (1 - cut) * np.array(image.size))))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    angle=st.floats(0, 360),
    crop=st.tuples(st.floats(0, 0.2), st.floats(0, 1), st.floats(0, 1)),
    flipped=st.booleans(),
    size=st.sampled_from([(200, 150), (224, 224), (400, 300), (300, 200)]),
    brightness=st.floats(0.7, 1.2),
)
def test_a_changed_copy_is_found_and_nothing_else(angle, crop, flipped, size, brightness):
    originals = [picture(seed, (200, 150)) for seed in range(4)]
    copy = cropped(originals[2].rotate(angle, Image.Resampling.BILINEAR), *crop).resize(size)
    copy = ImageEnhance.Brightness(ImageOps.mirror(copy) if flipped else copy).enhance(brightness)
    assert views_among([*originals, as_jpeg(copy)]) == {(2, 4)}


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (5000, 3), (8, 8), (200, 200)])
def test_blank_and_tiny_pictures_match_nothing(size):
    blanks = [Image.new("RGB", size, colour) for colour in ("black", "white", "tan")]
    assert views_among([*blanks, picture(0, size), picture(1, size)]) == set()


def test_the_number_of_threads_changes_nothing(monkeypatch):
    images = [picture(seed, (100, 100)).rotate(angle) for seed in range(8) for angle in (0, 30, 70)]
    found = []
    for cores in (1, 5):
        monkeypatch.setattr(parallel, "usable_cores", lambda cores=cores: cores)
        found.append(find_views([keypoints_of(image) for image in images]))
    assert found[0] == found[1]
    assert clusters(24, found[0]) == [[row, row + 1, row + 2] for row in range(0, 24, 3)]


def test_the_size_of_the_batches_changes_nothing(monkeypatch):
    images = [picture(seed, (100, 100)).rotate(angle) for seed in range(4) for angle in (0, 40)]
    points = [Keypoints.from_bytes(keypoints_of(image)).points for image in images]
    whole = shortlist(points)
    monkeypatch.setattr("edge_derm.data.copies.shortlist._KEYPOINTS_PER_BATCH", 37)
    assert shortlist(points) == whole != []


def test_many_views_of_one_lesion_give_one_group_and_few_candidates():
    keypoints = [keypoints_of(picture(0, (96, 96)).rotate(3 * step)) for step in range(120)]
    assert len(clusters(120, find_views(keypoints))) == 1
    assert len(shortlist([Keypoints.from_bytes(each).points for each in keypoints])) < 10 * 120


def test_generated_lesions_are_not_merged(few_lesions, read):
    assert len({sample.group for sample in read(few_lesions).samples}) == 80


@pytest.fixture(scope="module")
def real_lesions(real_data):
    """One picture each of 100 lesions."""
    with (real_data / "ham10000/HAM10000_metadata.csv").open(encoding="utf-8") as file:
        names = list({row["lesion_id"]: row["image_id"] for row in csv.DictReader(file)}.values())
    return [
        Image.open(real_data / f"ham10000/images/{name}.jpg").copy() for name in names[::59][:100]
    ]


def test_crops_and_turns_of_real_lesions_are_found(real_lesions):
    random = np.random.default_rng(0)
    copies = [
        cropped(image, 0.2, *random.random(2)) if row % 2 else image.rotate(random.uniform(0, 360))
        for row, image in enumerate(real_lesions)
    ]
    found = views_among([*real_lesions, *map(as_jpeg, copies)])
    assert found <= {(row, row + 100) for row in range(100)}
    assert len(found) >= 97


def with_reticle(image):
    draw = ImageDraw.Draw(image)
    draw.line((20, 112, 204, 112), "black")
    for number, x in enumerate(range(22, 204, 9)):
        draw.line((x, 106, x, 118), "black")
        if number % 5 == 0:
            draw.text((x - 3, 124), str(number), "black")
    return image


def with_dust(image):
    for x, y, radius in np.random.default_rng(0).uniform((10, 10, 1), (214, 214, 3.5), (30, 3)):
        ImageDraw.Draw(image).circle((x, y), radius, (70, 60, 60))
    return image


def with_caption_and_black_corners(image):
    ImageDraw.Draw(image).text((50, 150), "Dermoscope x20", "white", font_size=18)
    field = Image.new("L", image.size)
    ImageDraw.Draw(field).circle((112, 112), 105, 255)
    return Image.composite(image, Image.new("RGB", image.size), field)


@pytest.mark.parametrize("marked", [with_reticle, with_dust, with_caption_and_black_corners])
def test_one_dermoscopes_marks_do_not_join_lesions(real_lesions, marked):
    assert views_among([marked(image.copy()) for image in real_lesions[:60]]) == set()


def test_milk10ks_lesions_join_their_twins_in_ham10000(real_data):
    twins = defaultdict(list)
    with (real_data / "tables/milk10k_ham10000_pairs.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            twins[row["milk10k"]].append(row["ham10000"])
    chosen = dict(sorted(twins.items())[::8])
    names = sorted({*chosen, *(name for own in chosen.values() for name in own)})
    paths = {path.stem: path for path in real_data.glob("milk10k/*/*/*.jpg")}
    images = (Image.open(paths.get(n) or real_data / f"ham10000/images/{n}.jpg") for n in names)
    found = {frozenset((names[a], names[b])) for a, b in views_among(images)}
    joined = [any({milk, ham} in found for ham in own) for milk, own in chosen.items()]
    assert np.mean(joined) >= 0.95  # Of 100 lesions. bench/copies.py measures all of them.


def test_roboflows_copies_are_grouped_without_their_names(real_data, tmp_path, read):
    (tmp_path / "nevus").mkdir()
    for number, file in enumerate(sorted((real_data.parent / "cases/roboflow").rglob("*.jpg"))):
        shutil.copy(file, tmp_path / f"nevus/{number}.jpg")
    groups = [sample.group for sample in read(tmp_path).samples]
    assert groups == [groups[0]] * 3 + [groups[3]] * 3 + [groups[6]] * 3
    assert len(set(groups)) == 3
