"""The models that `--model` accepts. Listing them does not import torch."""

from dataclasses import dataclass

from edge_derm.errors import unknown_name

TIMM_PREFIX = "timm/"
DEFAULT_MODEL = "mobilenetv4-small"
DEFAULT_SIZE = 160


@dataclass(frozen=True)
class ModelSpec:
    name: str
    backbone: str
    """The architecture in timm, with the tag of its pretrained weights."""
    description: str


MODELS = {
    spec.name: spec
    for spec in (
        ModelSpec(
            DEFAULT_MODEL,
            "mobilenetv4_conv_small.e2400_r224_in1k",
            "The default: the quickest of these to train and to run. 2.5 M parameters.",
        ),
        ModelSpec(
            "mobilenetv2",
            "mobilenetv2_100.ra_in1k",
            "The usual choice for phones, to compare with. 2.2 M parameters.",
        ),
    )
}
ANY_TIMM_MODEL = ModelSpec(f"{TIMM_PREFIX}NAME", "NAME", "Any timm model, such as timm/resnet18.")


def find_model(name: str) -> ModelSpec:
    if name in MODELS:
        return MODELS[name]
    if not name.startswith(TIMM_PREFIX):
        raise unknown_name("model", name, [*MODELS, ANY_TIMM_MODEL.name])

    import timm

    backbone = name.removeprefix(TIMM_PREFIX)
    known = timm.list_pretrained() if "." in backbone else timm.list_models()
    if backbone not in known:
        hint = "timm.list_models() has the names."
        raise unknown_name("model", name, (TIMM_PREFIX + each for each in known), hint)
    return ModelSpec(name, backbone, ANY_TIMM_MODEL.description)
