"""Puts a model into the compiled app, and signs it."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_STORED, ZipFile

from edge_derm.apk.compilation import android_cache, compiled_app
from edge_derm.apk.toolchain import Toolchain, run

MODEL_ASSET = "assets/model.tflite"

# Like Android Studio's debug key, this one is guarded by its file's permissions alone.
_PASSWORD = "edge-derm"


def build_apk(tools: Toolchain, model: bytes) -> bytes:
    app = compiled_app(tools)
    with TemporaryDirectory(dir=android_cache(), prefix=".signing-") as scratch:
        unaligned, apk = Path(scratch, "unaligned.apk"), Path(scratch, "app.apk")
        shutil.copyfile(app.apk, unaligned)
        with ZipFile(unaligned, "a") as archive:
            # The app maps it into memory where it lies.
            archive.writestr(MODEL_ASSET, model, ZIP_STORED)
        run(tools.zipalign, "16", unaligned, apk)
        key = _signing_key(tools, Path(scratch))
        run(tools.apksigner, "sign", "--ks", key, "--ks-pass", f"pass:{_PASSWORD}", apk)
        return apk.read_bytes()


def _signing_key(tools: Toolchain, scratch: Path) -> Path:
    """Made once for each user, since Android only updates an app that has the same signer."""
    key = android_cache() / "signing-key.p12"
    if not key.exists():
        draft = scratch / key.name
        tools.run_jdk(
            "keytool",
            *("-genkeypair", "-keystore", draft, "-storepass", _PASSWORD, "-alias", "demo"),
            *("-keyalg", "RSA", "-validity", "10000", "-dname", "CN=edge-derm demo"),
        )
        draft.chmod(0o600)
        draft.replace(key)
    return key
