"""The devices that --device names. Only the chosen one is imported."""

import pkgutil
import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from edge_derm.devices.device import Access, Device
from edge_derm.errors import UserError, require_between, unknown_name

_Connect = Callable[[str, Access], AbstractContextManager[Device]]

# By the form of the address, a module with `connect(address, access)`.
_DEVICES = {"local": "local", "adb(:.+)?": "phone", "ssh://.*": "ssh"}


def connect(address: str, access: Access | None = None) -> AbstractContextManager[Device]:
    """When the block ends, nothing of ours is left running or stored there, but cached engines."""
    access = access or Access()
    module = next((m for form, m in _DEVICES.items() if re.fullmatch(form, address, re.S)), None)
    if module is None:
        hint = "Choose from: local, adb, adb:SERIAL, ssh://USER@HOST[:PORT]."
        raise unknown_name("device", address, ["local", "adb"], hint)
    require_between("--timeout", access.timeout_s, 1, 1_000_000)
    if access.python and module != "ssh":
        raise UserError("--python names a Python on a board, so it goes with --device ssh://...")
    if program := access.benchmark_model:
        if module != "phone":
            raise UserError("--benchmark-model goes with --device adb.")
        if not program.is_file():
            raise UserError(f"{program} is not a file. Give benchmark_model as built for Android.")
    opener: _Connect = pkgutil.resolve_name(f"edge_derm.devices.{module}:connect")
    return opener(address, access)
