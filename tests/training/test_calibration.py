import numpy as np
import torch

from edge_derm.training.calibration import calibrate


def calibrated(logits, labels):
    head = torch.nn.Linear(2, 2)
    head.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    calibrate(head, logits, labels)
    return head(logits).softmax(dim=1)[:, 1].detach().numpy()


def test_overconfident_oversampled_logits_become_the_true_probabilities():
    random = np.random.default_rng(0)
    log_odds = random.normal(-2, 2, 20_000)
    truth = 1 / (1 + np.exp(-log_odds))
    logits = torch.tensor(np.stack([0 * log_odds, 3 * log_odds + 4], axis=1), dtype=torch.float32)
    assert (
        np.abs(calibrated(logits, (random.random(20_000) < truth).astype(int)) - truth).max() < 0.02
    )


def test_six_images_that_separate_perfectly_do_not_give_certainty():
    labels = np.array([0, 0, 0, 1, 1, 1])
    probabilities = calibrated(torch.eye(2)[labels] * 5, labels)
    assert 0.1 < probabilities[0] < 0.5 < probabilities[-1] < 0.9
