"""`models`: what `--model` accepts."""

from edge_derm.models.registry import ANY_TIMM_MODEL, MODELS, ModelSpec


def list_models() -> list[ModelSpec]:
    return [*MODELS.values(), ANY_TIMM_MODEL]
