"""Installs an APK on the phone that adb sees."""

from pathlib import Path

from edge_derm.apk.compilation import PACKAGE
from edge_derm.apk.toolchain import run
from edge_derm.errors import UserError

# By a phrase in adb's own message.
_WAYS_OUT = {
    "no devices": "Connect the phone, and turn on USB debugging in its developer options.",
    "unauthorized": "Unlock the phone, and allow USB debugging from this computer.",
    "offline": "Unplug the phone, and connect it again.",
    "more than one": "Set ANDROID_SERIAL to one of the serials that `adb devices` lists.",
    "INSTALL_FAILED_UPDATE_INCOMPATIBLE": (
        f"The phone's copy was signed with another key. Remove it: adb uninstall {PACKAGE}"
    ),
    "INSTALL_FAILED_OLDER_SDK": "The app needs Android 8 or later.",
    "INSTALL_FAILED_INSUFFICIENT_STORAGE": "Make room on the phone.",
}


def install_apk(adb: Path, apk: Path) -> None:
    try:
        # A relative name could begin with a dash.
        run(adb, "install", "-r", apk.absolute())
    except UserError as error:
        ways_out = [way for phrase, way in _WAYS_OUT.items() if phrase in str(error)]
        lines = [f"{apk} was built, but not installed. {error}", *ways_out]
        raise UserError("\n".join(lines)) from error
