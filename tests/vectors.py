"""Inputs with the Python's answers, for the rules that the Kotlin and the TypeScript repeat.

Each list is plain JSON. Pixels are RGB bytes in Base64.
"""

import base64
import json
from dataclasses import asdict, replace
from functools import cache

import numpy as np
from PIL import Image, ImageFilter

from edge_derm.errors import UserError
from edge_derm.images import resize
from edge_derm.images.resizing import shorter_side
from edge_derm.metadata import GateRecord, KindRecord, ModelInfo
from edge_derm.usability import PhotoLimits, why_unusable

_OTHER_LIMITS = PhotoLimits(0.03, 45, 0.6, 235, 0.6, 1.1, 0.7, 1.3)


def encoded(pixels):
    return base64.b64encode(np.asarray(pixels, np.uint8).tobytes()).decode()


@cache
def resizing():
    """Noise shows every difference in a weight or in rounding. Some pictures are enlarged."""
    random = np.random.default_rng(0)
    shapes = [(1, 1, 8), (3, 200, 16), (64, 64, 64), (128, 96, 32), (600, 450, 128), (90, 70, 224)]
    shapes += random.integers([1, 1, 1], [300, 300, 80], (20, 3)).tolist()
    cases = []
    for width, height, size in shapes:
        pixels = random.integers(0, 256, (height, width, 3), np.uint8)
        picture = Image.fromarray(pixels)
        resized = resize(picture.resize((size, height), Image.Resampling.BILINEAR), size)
        # The apps narrow the rows first. Pillow 13 starts with the columns of a tall picture.
        assert np.abs(resized.astype(int) - resize(picture, size)).max() <= (height > width)
        expected = encoded(resized)
        shape = {"width": width, "height": height, "size": size}
        cases.append(shape | {"pixels": encoded(pixels), "expected": expected})
    # Wide pictures, for the same reason. Their margins have each remainder of a division by four.
    for width in range(60, 72):
        pixels = random.integers(0, 256, (int(random.integers(20, 60)), width, 3), np.uint8)
        size, crop = int(random.integers(16, 48)), float(random.choice([0.875, 224 / 232, 0.3, 1]))
        shape = {"width": width, "height": len(pixels), "size": size, "crop": crop}
        expected = encoded(resize(Image.fromarray(pixels), size, crop))
        cases.append(shape | {"pixels": encoded(pixels), "expected": expected})
    assert {(_resized_width(case) - case["size"]) % 4 for case in cases[-12:]} == {0, 1, 2, 3}
    return cases


def _resized_width(case):
    return shorter_side(case["size"], case["crop"]) * case["width"] // case["height"]


def _spoiled(pixels):
    """In small steps, so that some fall just on either side of each limit."""
    picture = Image.fromarray(pixels)
    radius = np.hypot(*(np.indices(pixels.shape[:2]) / len(pixels) - 0.5))
    for step in np.linspace(0, 1, 12).tolist():
        yield pixels * (0.3 * step)
        yield pixels * (1 + step)
        yield pixels * [1 - step, 1, 1]
        yield 150 + (pixels - 150.0) * (0.2 * step)
        soft = np.asarray(picture.filter(ImageFilter.GaussianBlur(step * len(pixels) / 30)))
        yield soft
        yield soft * np.clip((0.5 - radius) * 8, 0, 1)[..., None]  # A dermoscope's soft rim.


@cache
def usability():
    """At sizes with cells of one, two and three pixels. Empty limits stand for the defaults."""
    random, cases = np.random.default_rng(0), []
    for size in (48, 65, 100):
        y, x = np.indices((size, size)) / size - 0.5
        depth = np.clip((0.3 - np.hypot(x, y)) * 8, 0, 1)[..., None]
        lesion = [205, 160, 140] - depth * [110, 100, 90] + random.normal(0, 9, (size, size, 1))
        for spoiled in _spoiled(lesion.clip(0, 255).astype(np.uint8)):
            pixels = spoiled.clip(0, 255).astype(np.uint8)
            for limits in ({}, asdict(_OTHER_LIMITS)):
                expected = why_unusable(pixels, PhotoLimits(**limits))
                cases.append(
                    {
                        "size": size,
                        "pixels": encoded(pixels),
                        "limits": limits,
                        "expected": expected,
                    }
                )
    reasons = {None, "blank", "too dark", "too bright", "not skin", "blurred"}
    assert {case["expected"] for case in cases} == reasons
    return cases


def _for_kind(info, kind):
    try:
        threshold = ModelInfo.from_json(info.to_json(), "").for_kind(kind).threshold
    except UserError as error:
        return "damaged" if "damaged" in str(error) else "refused"
    scores = info.gate.kinds.get(kind) if kind in info.thresholds else info.gate
    return [threshold, scores and scores.sensitivity, scores and scores.specificity]


@cache
def kinds():
    """The threshold, sensitivity and specificity that a file's metadata gives a kind of picture."""
    gate = GateRecord("pass", "LiteRT", {}, 900, 0.9, 0.9, 0.95, 0.55)
    plain = ModelInfo(
        "m", "melanoma", ("other", "melanoma"), "melanoma", 0.1, 96, *"abcd", gate=gate
    )
    infos = [
        replace(plain, data_kind=k) for k in ("dermoscopic", "clinical", "generated", "unknown")
    ]
    scores = {
        "dermoscopic": KindRecord(600, 0.9, 0.91, 0.7),
        "clinical": KindRecord(300, 0.8, 0.92, 0.4),
    }
    for clinical in (0.1, 0.3, 0.05, 1.5):
        thresholds = {"dermoscopic": 0.2 if clinical == 0.1 else 0.1, "clinical": clinical}
        for measured in (scores, {"clinical": scores["clinical"]}):
            own = replace(gate, kinds=measured)
            infos.append(replace(plain, data_kind="mixed", thresholds=thresholds, gate=own))
    return [
        {"info": json.loads(info.to_json()), "kind": kind, "expected": _for_kind(info, kind)}
        for info in infos
        for kind in (None, "dermoscopic", "clinical")
    ]
