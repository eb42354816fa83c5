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
    epochs = 12 if model == "mobilenetv2" else 4  # It is slow to start.
    options = {"size": SMALL_SIZES[model], "epochs": epochs, "batch_size": 16, "recipe": recipe}
    return edge_derm.train(data, model=model, pretrained=False, out=out, **options)
