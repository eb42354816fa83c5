"""The names of scores as people read them. It imports nothing, so `--help` can."""

GATED_SCORES = ("auc", "sensitivity", "specificity")


def title_of(score_name: str) -> str:
    return "AUC" if score_name == "auc" else score_name.capitalize()
