"""Stands in for adb. The phone is the folder $PHONE, whose shell has the programs in its bin/."""

import os
import shutil
import sys
from pathlib import Path

phone, words = Path(os.environ["PHONE"]), sys.argv[1:]
listing = (phone / "devices").read_text(encoding="utf-8")
if words == ["devices"]:
    print(listing)
    sys.exit()

flag, serial, action, *words = (w.replace("/data/local/tmp", str(phone / "tmp")) for w in words)
if flag != "-s" or f"\n{serial}\tdevice" not in listing:
    sys.exit(f"adb: device '{serial}' not found")
if action == "shell":
    os.environ["PATH"] = f"{phone / 'bin'}:/usr/bin:/bin"
    os.execv("/bin/sh", ["sh", "-c", " ".join(words)])
elif action == "push":
    source, place = words
    if (phone / "full").exists() and place.endswith(".rgb"):
        Path(place).write_bytes(Path(source).read_bytes()[:100])
        sys.exit("adb: error: failed to copy: remote write failed: No space left on device")
    shutil.copyfile(source, place)
elif action == "install":
    shutil.copyfile(*words, phone / "app.apk")
else:
    sys.exit(f"adb: unknown command {action}")
