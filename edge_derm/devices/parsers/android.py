"""The output of `adb devices`, getprop and dumpsys."""

import re

from edge_derm.devices.parsers.logs import NUMBER, number, positive, reading, unknown_output

# CPU, GPU, battery, skin and NPU. Other types include volts, amperes and percentages.
_TEMPERATURE_TYPES = {"0", "1", "2", "3", "9"}


def parse_devices(log: str) -> dict[str, str]:
    """Each phone's state, by serial. "device" means ready."""
    _, heading, listing = log.partition("List of devices attached")
    lines = [line for line in listing.splitlines() if line.strip() and not line.startswith("*")]
    states = "device|unauthorized|offline|no permissions|authorizing|connecting|recovery|sideload"
    found = [re.match(rf"(.+?)\s+({states}|bootloader|rescue|unknown)\b", line) for line in lines]
    if not (heading and all(found)):
        raise unknown_output("adb devices", log)
    return {each[1]: each[2] for each in found if each}


def parse_properties(log: str) -> dict[str, str]:
    values = dict(re.findall(r"(?m)^\[([^]]+)\]: \[(.+)\]\s*$", log))
    with reading("getprop", log):
        # Phones only name their SoC since Android 12.
        soc = " ".join(values.get(f"ro.soc.{part}", "") for part in ("manufacturer", "model"))
        return {
            "model": f"{values['ro.product.manufacturer']} {values['ro.product.model']}",
            "soc": soc.strip() or values.get("ro.board.platform") or values["ro.hardware"],
            "android": values["ro.build.version.release"],
            "abi": values["ro.product.cpu.abi"],
        }


def parse_battery(log: str) -> tuple[float, bool, float]:
    """The charge in percent, whether a charger is connected, and the temperature in °C."""
    level, scale, tenths = (
        number(rf"^\s*{name}: {{}}\s*$", log) for name in ("level", "scale", "temperature")
    )
    if level is None or tenths is None:
        raise unknown_output("dumpsys battery", log)
    plugged_in = bool(re.search(r"(?m)^\s*\w+ powered: true", log))
    with reading("dumpsys battery", log):
        return 100 * level / positive(scale), plugged_in, tenths / 10


def parse_thermal(log: str) -> tuple[int, float | None]:
    """The throttling status, and the hottest sensor in °C. The cached readings can be stale."""
    if (status := number("^Thermal Status: {}", log)) is None:
        raise unknown_output("dumpsys thermalservice", log)
    current = log.partition("Current temperatures from HAL:")[2]
    sensors = re.findall(rf"Temperature\{{mValue=({NUMBER}), mType=(-?\d+)", current)
    degrees = [float(value) for value, kind in sensors if kind in _TEMPERATURE_TYPES]
    with reading("dumpsys thermalservice", log):
        return int(status), max(degrees, default=None)
