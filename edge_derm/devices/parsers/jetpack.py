"""What a Jetson says about its release, power mode and clocks."""

import re

from edge_derm.devices.parsers.logs import first, unknown_output

# By the longest start of the L4T release that is listed.
_JETPACKS = {
    "32": "4",
    "32.6": "4.6",
    "32.7": "4.6",
    "35": "5",
    **dict.fromkeys(["35.2", "35.3", "35.4", "35.5", "35.6"], "5.1"),
    "36": "6",
    "36.3": "6.0",
    "36.4.0": "6.1",
    **dict.fromkeys(["36.4.3", "36.4.4", "36.4.7", "36.5"], "6.2"),
    "38": "7",
}


def parse_release(text: str) -> dict[str, str]:
    """From /etc/nv_tegra_release: `l4t`, and `jetpack` as far as it is known."""
    found = re.search(r"# R(\d+) \(release\), REVISION: (\d+)\.(\d+)", text)
    if not found:
        raise unknown_output("/etc/nv_tegra_release", text)
    starts = [".".join(found.groups()[:length]) for length in (3, 2, 1)]
    known = [_JETPACKS[start] for start in starts if start in _JETPACKS]
    return {"l4t": starts[0]} | ({"jetpack": known[0]} if known else {})


def parse_power_mode(log: str) -> dict[str, str]:
    if not (mode := first(r"NV Power Mode: *(\S+)", log)):
        raise unknown_output("nvpmodel -q", log)
    return {"power_mode": mode}


def parse_clocks(log: str) -> dict[str, str]:
    ranges = re.findall(r"(?m)^(?:cpu\d+:|GPU).* MinFreq=(\d+) MaxFreq=(\d+)", log)
    if not ranges:
        raise unknown_output("jetson_clocks --show", log)
    return {"clocks": "locked" if all(low == high for low, high in ranges) else "free"}
