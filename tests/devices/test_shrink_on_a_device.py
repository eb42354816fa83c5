import pytest

import edge_derm
from edge_derm.errors import UserError


def test_students_are_timed_on_the_device(jetson, run, tmp_path):
    options = {"student": "timm/test_resnet:32", "target": "tensorrt-fp16", "pretrained": False}
    # That is the median in the times which the stand-in for trtexec replays.
    with pytest.raises(UserError, match=r"takes 0\.447 ms"):
        edge_derm.shrink(run, device=jetson.address, max_latency=0.1, out=tmp_path / "s", **options)
