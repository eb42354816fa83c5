"""Lets the APK's own x86-64 runtime load on Linux, unchanged, by giving it Android's C library."""

import re
import subprocess
from pathlib import Path
from zipfile import ZipFile

_RUNTIME = "libtensorflowlite_jni.so"
_DIFFERENCES = Path(__file__).parent / "jvm" / "bionic.c"


def install_runtime(apk: Path, folder: Path) -> None:
    """Fill `folder`, for LD_LIBRARY_PATH. The GPU's library stays out: it needs real drivers."""
    folder.mkdir()
    with ZipFile(apk) as archive:
        (folder / _RUNTIME).write_bytes(archive.read(f"lib/x86_64/{_RUNTIME}"))
    needed = subprocess.check_output(["nm", "-Du", folder / _RUNTIME], encoding="utf-8")
    differences = _DIFFERENCES.read_text(encoding="utf-8")

    # The runtime asks for each name with the version LIBC, which glibc does not have.
    assembly = []
    for name in re.findall(r"(\w+)@LIBC", needed):
        ours = f"bionic_{name}"
        if not re.search(rf"\b{ours}\b", differences):
            assembly.append(f".text; .globl {ours}; .type {ours}, @function")
            assembly.append(f"{ours}: jmp {name}@PLT")
        assembly.append(f".symver {ours}, {name}@LIBC")
    source = differences + "".join(f'__asm__("{line}");\n' for line in assembly)
    (folder / "libc.c").write_text(source, encoding="utf-8")
    (folder / "versions").write_text("LIBC {};", encoding="utf-8")
    build = ["gcc", "-shared", "-fPIC", "libc.c", "-Wl,--version-script=versions", "-lm"]
    subprocess.run([*build, "-o", "libc.so"], cwd=folder, check=True)
    for name in ("libm.so", "libdl.so", "liblog.so"):
        (folder / name).symlink_to("libc.so")
