"""Stands in for trtexec: takes the flags of version $STAND_IN_TENSORRT, and replays $RECORDED."""

import json
import os
import sys
import time
from pathlib import Path

recorded, version = Path(os.environ["RECORDED"]), os.environ["STAND_IN_TENSORRT"]
flags = dict(word.removeprefix("--").partition("=")[::2] for word in sys.argv[1:])
if "help" in flags:
    sys.exit()

method = {"includeDataTransfers"} if version.startswith("11") else {"useCudaGraph", "useSpinWait"}
output = {"exportProfile"} if "exportProfile" in flags else {"exportTimes", *method}
if flags.keys() != {"loadEngine", "warmUp", "iterations", "duration", *output}:
    sys.exit(f"[E] Unknown or missing option: {sys.argv}\n&&&& FAILED")
if not Path(flags["loadEngine"]).read_bytes().startswith(version.encode()):
    sys.exit("[E] The engine is of another version\n&&&& FAILED")

if "exportProfile" in flags:
    Path(flags["exportProfile"]).write_bytes(
        (recorded / "trtexec-export-profile.json").read_bytes()
    )
    print((recorded / "trtexec-10.16.1-dump-profile.txt").read_text(encoding="utf-8"))
else:
    # As many runs as the log counts, after a slow warm-up in the version that lists it.
    runs = json.loads((recorded / "trtexec-export-times.json").read_bytes()) * 426
    warm_up = [{"latencyMs": 99}] * 553 * version.startswith("8.2")
    Path(flags["exportTimes"]).write_text(json.dumps(warm_up + runs), encoding="utf-8")
    time.sleep(0.2)
    print((recorded / "trtexec-10.3.0-orin-nano-load-engine.txt").read_text(encoding="utf-8"))
