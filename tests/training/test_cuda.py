"""What only a GPU can show. The other tests train on it too, where there is one."""

import copy
import json

import pytest
import timm
import torch
from torch import nn

import edge_derm
from edge_derm.errors import UserError
from edge_derm.training import team as teams
from edge_derm.training.checkpoint import TrainingState
from edge_derm.training.cuda_graphs import replayed
from edge_derm.training.hardware import exact_fp32

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")

SMALL = {"model": "timm/test_resnet", "size": 48, "pretrained": False, "batch_size": 16}


def record_of(trained):
    return json.loads((trained.run / "run.json").read_bytes())


class AsksTheCpu(nn.Linear):
    def forward(self, x):
        return super().forward(x.mean(dim=(2, 3))) * (1 if x.mean() > 0 else -1)


@pytest.mark.parametrize(
    "build", [lambda: timm.create_model("test_resnet"), lambda: AsksTheCpu(3, 2)]
)
def test_replayed_steps_equal_plain_ones(build):
    torch.manual_seed(0)
    plain = build().cuda().train()
    twin, batches = copy.deepcopy(plain), torch.randn(6, 8, 3, 32, 32, device="cuda")
    with exact_fp32(), replayed(twin, teams.alone("cuda", "fp32").fabric, 8, 32) as forward:
        assert ("forward" in vars(forward)) != isinstance(twin, AsksTheCpu)
        for model in (plain, forward):
            optimiser = torch.optim.SGD(model.parameters(), 0.01)
            for step, batch in enumerate(batches):
                (model(batch + (-1) ** step) - 1).square().mean().backward()
                optimiser.step()
                optimiser.zero_grad()
    torch.testing.assert_close(twin.state_dict(), plain.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed", "32-true"])
def test_a_run_from_the_gpu_gives_the_same_scores_on_the_cpu(
    lesions, tmp_path, monkeypatch, precision
):
    monkeypatch.setattr("edge_derm.training.hardware._mixed_precision", lambda _device: precision)
    trained = edge_derm.train(lesions, epochs=4, out=tmp_path / "run", **SMALL)
    assert record_of(trained)["hardware"].endswith(f"cuda, {precision}")
    again = edge_derm.evaluate(trained, split="val")
    assert again.auc_interval[0] > 0.5
    assert again.brier_score == pytest.approx(trained.validation.brier_score, abs=1e-5)
    assert again.sensitivity == trained.validation.sensitivity


def test_training_goes_on_after_ctrl_c(lesions, tmp_path, monkeypatch):
    save = TrainingState.save

    def save_and_stop(state, checkpoint):
        save(state, checkpoint)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TrainingState, "save", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            edge_derm.train(lesions, epochs=4, out=tmp_path / "run", **SMALL)
    trained = edge_derm.train(resume=True, out=tmp_path / "run")
    assert len(json.loads((trained.run / "history.json").read_bytes())) == 4
    assert trained.validation.auc_interval[0] > 0.5


def test_a_full_gpu_is_explained(lesions, tmp_path):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**29 / torch.cuda.mem_get_info()[1])
    options = {"model": "densenet121", "size": 224, "pretrained": False}
    try:
        with pytest.raises(UserError, match="Try --batch-size 32"):
            edge_derm.train(lesions, out=tmp_path / "run", **options)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_more_devices_than_there_are(few_lesions, tmp_path):
    count = torch.cuda.device_count()
    with pytest.raises(UserError, match=f"this machine has {count}"):
        edge_derm.train(few_lesions, devices=count + 1, out=tmp_path / "run", **SMALL)


def test_ddp_over_nccl_with_a_team_of_one(lesions, tmp_path, monkeypatch):
    for name, value in teams._on_this_machine(0, 1, tmp_path).items():
        monkeypatch.setenv(name, value)
    for module in ("team", "loop"):
        monkeypatch.setattr(f"edge_derm.training.{module}.was_launched", lambda: True)
    trained = edge_derm.train(lesions, epochs=4, out=tmp_path / "run", **SMALL)
    assert trained.validation.auc_interval[0] > 0.5
