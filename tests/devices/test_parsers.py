"""Every recorded file, against the values that stand in it."""

import math
import re
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_derm.devices.parsers import android, benchmark_model, jetpack, tegrastats, trtexec
from edge_derm.devices.parsers.instrumentation import parse_events
from edge_derm.errors import UserError


def _trtexec(log):
    return astuple(trtexec.parse_summary(log))


def _slowest_layer(text):
    layers = trtexec.parse_profile(text)
    return len(layers), next(iter(layers.values()))


def _times(text):
    times = trtexec.parse_times(text)
    return len(times), times[0], times[-1]


def _tegrastats(log):
    first, *_ = map(tegrastats.parse_sample, log.splitlines() or [""])
    return astuple(first)


def _benchmark_model(log):
    *figures, delegation = astuple(benchmark_model.parse_summary(log))
    return (*figures, *(delegation or ()))


VALUES = {
    _trtexec: {
        "trtexec-8.2.1-tegra-x1": (90.3035, None, 91.492, 35, 3.16419),
        "trtexec-8.5.2-orin-nano-summary": (10.7972, 10.9329, 10.9744, 297, 3.0348),
        "trtexec-8.6.0-verbose": (0.0517578, 0.0532227, 0.0630798, 63030, 3.00012),
        "trtexec-10.3.0-orin-nano-build": (0.925781, 1.06091, 1.07092, 3350, 3.00256),
        "trtexec-10.3.0-orin-nano-load-engine": (0.926514, 0.930908, 0.936035, 3408, 3.00309),
        "trtexec-10.16.1-dump-output": (0.0616455, 0.0628662, 0.0704346, 38483, 3.00013),
    },
    _times: {"trtexec-export-times": (8, 0.459041, 0.448242)},
    _slowest_layer: {"trtexec-export-profile": (20, 0.0200902)},
    _tegrastats: {
        "tegrastats-nano": (0.92, 29.5),
        "tegrastats-tx2": (1.84, 34.5),
        "tegrastats-xavier-nx": (5.542, 40),
        "tegrastats-agx-xavier": (0.311 + 0.932 + 0.621 + 1.482, 40),
        "tegrastats-orin-nx": (5.299, 48.875),
        "tegrastats-orin-nano-during-trtexec": (5.176, 42.437),
        "tegrastats-orin-nano-all-fields": (5.971, 49.593),
        "tegrastats-agx-orin": (2.798 + 0.799 + 3.315, 43.906),
        "tegrastats-thor": (19.78, 38.875),
        "tegrastats-thor-no-gpu-load": (24.83, 37.062),
    },
    jetpack.parse_power_mode: {"nvpmodel-orin-nano": {"power_mode": "25W"}},
    jetpack.parse_release: {
        "nv_tegra_release-r32": {"l4t": "32.7.6", "jetpack": "4.6"},
        "nv_tegra_release-r36": {"l4t": "36.4.7", "jetpack": "6.2"},
        "nv_tegra_release-r38": {"l4t": "38.4.0", "jetpack": "7"},
    },
    jetpack.parse_clocks: {
        "jetson_clocks-orin-nano": {"clocks": "free"},
        "jetson_clocks-tx1": {"clocks": "locked"},
    },
    _benchmark_model: {
        f"benchmark_model-{name}": (*figures, *delegation)
        for name, figures, delegation in [
            (
                "xnnpack-android",
                (699.438, 576.856, 670.083, 102.32, 50, 99.2031),
                ("XNNPACK", 1, 1),
            ),
            (
                "gpu-android-nnapi-unused",
                (309.35, 307.968, 328.14, 5664.363, 50, 375.48),
                ("GPU", 1, 1),
            ),
            ("gpu-quantized", (115.246, 115.35, 125.113, 1361.236, 50, 132.816), ("GPU", 1, 1)),
            ("gpu-partial-old", (436.08, None, 1010.898, 5086.595, 50, 128.02), ("GPU", None, 1)),
            ("nnapi-full", (1.88574, None, 637.079, 66.002, 520, 7.83203), ("NNAPI", 1, 1)),
            ("nnapi-partial", (143.63, None, 226.753, 30.724, None, None), ("NNAPI", None, 11)),
            ("litert-android", (0.46, 0.462, 1.03, 4.48, 2112, 11.51), ("XNNPACK", 1, 1)),
        ]
    },
    android.parse_devices: {
        "adb-devices-l": {"0123abcd": "device"},
        "adb-devices-daemon-start": {"0123456789ABCDEF": "device"},
        "adb-devices-unauthorized": {"0123456789ABCDEF": "unauthorized"},
        "adb-devices-no-permissions": {"00000000": "no permissions"},
    },
    android.parse_thermal: {
        "dumpsys-thermalservice-qualcomm": (0, 44.1),
        "dumpsys-thermalservice-tensor": (0, 27.000002),
        "dumpsys-thermalservice-samsung": (0, 24.4),
    },
    android.parse_battery: {
        "dumpsys-battery-ac": (75, True, 24.8),
        "dumpsys-battery-crlf": (45, True, 18),
        "dumpsys-battery-vendor-fields": (97, True, 24.5),
    },
    android.parse_properties: {
        "getprop-xiaomi-sm8475": {
            "model": "Xiaomi 2206123SC",
            "soc": "QTI SM8475",
            "android": "12",
            "abi": "arm64-v8a",
        }
    },
}
ERRORS = {
    _trtexec: {
        "trtexec-10.16.0-failed": "(?s)trtexec failed.*Failed to parse onnx file",
        "trtexec-8.2.3-failed": "(?s)trtexec failed.*Finish parsing network model",
        "trtexec-10.16.1-dump-profile": "(?s)cannot read.*PASSED",
    },
    # These are the logs of other apps' tests, so none has a result of our runner.
    parse_events: {
        "am-instrument-ok": r"(?s)cannot read.*OK \(10 tests\)",
        "am-instrument-failed-test": "(?s)cannot read.*FAILURES",
        "am-instrument-crash": "(?s)The app crashed.*NullPointerException",
        "am-instrument-crash-before-tests": "(?s)The app crashed.*Could not find extra class",
        "am-instrument-not-installed": "not on the phone",
    },
}


def _cases(table):
    return [pytest.param(p, n, e, id=n) for p, files in table.items() for n, e in files.items()]


@pytest.fixture(scope="module")
def logs(recorded):
    return {f.stem: f.read_bytes().decode() for f in recorded.iterdir() if f.name != "README.md"}


def test_every_recorded_file_has_a_case(logs):
    assert logs.keys() == {case.id for case in _cases(VALUES) + _cases(ERRORS)}


@pytest.mark.parametrize(("parse", "name", "expected"), _cases(VALUES))
def test_recorded_values(logs, parse, name, expected):
    assert parse(logs[name]) == pytest.approx(expected)


@pytest.mark.parametrize(("parse", "name", "message"), _cases(ERRORS))
def test_recorded_failures(logs, parse, name, message):
    with pytest.raises(UserError, match=message):
        parse(logs[name])


@pytest.mark.parametrize("parse", [*VALUES, parse_events])
@pytest.mark.parametrize("log", ["", "Segmentation fault", "[]"])
def test_unknown_output_is_an_error_that_shows_it(parse, log):
    with pytest.raises(UserError, match=re.escape(log or "(nothing)")):
        parse(log)


def test_rails_with_three_values_unknown_rails_and_no_rails():
    assert tegrastats.parse_sample("RAM 1/2MB VIN 9000mW/8000mW/9500mW").watts == 9
    assert astuple(tegrastats.parse_sample("RAM 1/2MB CV0@-256C")) == (None, None)
    with pytest.raises(UserError, match="VDD_NEW"):
        tegrastats.parse_sample("RAM 1/2MB VDD_NEW 5mW/5mW")


@settings(max_examples=600)
@given(case=st.sampled_from(_cases(VALUES) + _cases(ERRORS)), data=st.data())
def test_a_damaged_log_gives_values_or_a_clear_error_but_no_time_of_zero(logs, case, data):
    parse, name, _ = case.values
    log = logs[name]
    cuts = [found.span() for found in re.finditer(r"[\d.]+|\w+", log)]
    start, end = data.draw(st.sampled_from(cuts[:20] + cuts[-250:]))
    junk = data.draw(st.sampled_from(["", "0", "-1", "1e999", "nan", "null", "\n"]) | st.text())
    try:
        values = parse(log[:start] + junk + data.draw(st.sampled_from([log[end:], ""])))
    except UserError:
        return
    figures = [each for each in values if isinstance(each, float)]
    assert all(map(math.isfinite, figures))
    if parse in (_trtexec, _times, _benchmark_model):
        assert min(figures[:3]) > 0


@pytest.mark.parametrize(
    ("parse", "name", "old", "new"),
    [
        (_trtexec, "trtexec-8.5.2-orin-nano-summary", "10.9329", "0"),
        (android.parse_battery, "dumpsys-battery-ac", "248", "1e999"),
        (_slowest_layer, "trtexec-export-profile", "0.0200902", "-0.001"),
    ],
)
def test_a_figure_that_cannot_be_is_an_error(logs, parse, name, old, new):
    with pytest.raises(UserError, match="cannot read"):
        parse(logs[name].replace(old, new))
