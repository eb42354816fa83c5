"""The least training with which each model learns generated lesions from scratch."""

from collections import defaultdict

import edge_derm

SMALL_SIZES = defaultdict(
    lambda: 48,
    {"alexnet": 64, "hybrid": 80, "hybrid-unmasked": 80, "inception-v3": 80},
)


def train_small(model, data, out):
    recipe = out.with_name("recipe.toml")
    # Without batch norms, or when very deep, a network needs a gentler start.
    gentle = model in ("alexnet", "hybrid", "hybrid-unmasked", "inception-v3")
    recipe.write_text(f"[recipe]\nfrom_scratch_factor = {0.6 if gentle else 2.5}", encoding="utf-8")
    # The first is slow to start. After 4 epochs, ±1 in the pixels still moves the second by 0.04.
    epochs = {"mobilenetv2": 12, "inception-v3": 10}.get(model, 4)
    options = {"size": SMALL_SIZES[model], "epochs": epochs, "batch_size": 16, "recipe": recipe}
    return edge_derm.train(data, model=model, pretrained=False, out=out, **options)
