"""Finds a backbone's pretrained weights: in a file, in the local cache, or on the hub."""

from pathlib import Path

import huggingface_hub as hub
import timm

from edge_derm import progress
from edge_derm.errors import UserError

_FILE = "model.safetensors"


def _from_hub(repository: str) -> Path:
    # Weights that are already here open no connection, not even to look for newer ones.
    if isinstance(cached := hub.try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    try:
        with progress.task(f"Downloading the weights of {repository}"):
            # This fails at once without a network, where the download would retry for a minute.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, _FILE))
            return Path(hub.hf_hub_download(repository, _FILE))
    # The hub's client and its HTTP library each have exceptions of their own.
    except Exception as error:
        raise UserError(
            f"The pretrained weights could not be downloaded ({type(error).__name__}).\n"
            f"Check the connection, or fetch {_FILE} from https://huggingface.co/{repository} and "
            "pass --weights FILE, "
            "or train from scratch with --no-pretrained."
        ) from error


def pretrained_weights(backbone: str, given: Path | None) -> Path:
    """Always a safetensors file, since nothing is unpickled."""
    if given:
        if not (given.is_file() and given.suffix == ".safetensors"):
            raise UserError(
                f"--weights needs a .safetensors file of {backbone}'s weights, and {given} is not "
                "one."
            )
        return given
    config = timm.get_pretrained_cfg(backbone)
    if not (config and config.hf_hub_id):
        raise UserError(
            f"timm has no pretrained weights for {backbone}.\n"
            "Pass --weights FILE or --no-pretrained."
        )
    return _from_hub(config.hf_hub_id)
