import shutil

import pytest

import edge_derm
from edge_derm.config.recipe_file import read_recipe
from edge_derm.errors import UserError
from edge_derm.runs.folder import open_run

PAPERS = ["ddcnn-f", "hybrid", "iomt-cnn", "skinnetx", "xception"]
PAPER = """
model = "timm/test_resnet"
size = 32
recipe = { epochs = 2, batch_size = 16 }

[protocol]
data = "ISIC 2020"
positives = 30
negatives = 60
shares = { train = 60, val = 20, test = 20 }
copies = "balance"
copied = [["train", "val", "test"]]

[[comparisons]]
name = "Softmax"
claim = { accuracy = 0.99 }

[[comparisons]]
name = "SVM"
change.head = "svm"
"""


def test_reproducing_estimates_first_resumes_and_marks_the_leak(lesions, tmp_path, caplog):
    (tmp_path / "paper.toml").write_text(PAPER, encoding="utf-8")
    options = {"pretrained": False, "out": tmp_path / "out"}
    with caplog.at_level("INFO", "edge_derm"):
        result = edge_derm.reproduce(tmp_path / "paper.toml", lesions, **options)
    first = next(record for record in caplog.records if record.name.startswith("edge_derm"))
    assert first.message.startswith("2 trainings will take about")
    assert sum(said.startswith("Epoch") for said in caplog.messages) == 4, "The heads share them."
    softmax, svm = result.comparisons
    assert softmax.no_leak.metrics != svm.no_leak.metrics
    assert "Claim (ISIC 2020: not comparable)" in str(result)

    (svm.no_leak.run / "paper-metrics.json").unlink()
    assert edge_derm.reproduce(tmp_path / "paper.toml", lesions, **options) == result
    with pytest.raises(UserError, match="other data or options"):
        edge_derm.reproduce(tmp_path / "paper.toml", lesions, seed=1, **options)
    with pytest.raises(UserError, match="leaking protocol"):
        edge_derm.export(softmax.paper_protocol.run)
    assert edge_derm.evaluate(svm.no_leak.run).auc == pytest.approx(
        svm.no_leak.metrics["auc"].value
    )


@pytest.mark.parametrize(
    "other", [{"pretrained": False}, {"from_scratch": ["hybrid"]}, {"seed": 1}, {"epochs": 2}]
)
def test_runs_with_other_options_get_another_folder(lesions, monkeypatch, other):
    """hybrid's recipe is the same from scratch, so only its starting weights tell them apart."""

    def stop(pairs, folder, _dist):
        raise InterruptedError(folder, pairs[0].digest(shared=True))

    monkeypatch.setattr("edge_derm.workflows.reproduce.check_and_estimate", stop)
    places = []
    for options in ({}, {}, other):
        with pytest.raises(InterruptedError) as stopped:
            edge_derm.reproduce("hybrid", lesions, size=32, **options)
        places.append(stopped.value.args)
    assert places[0] == places[1]
    assert not set(places[0]) & set(places[2])


def test_only_the_named_comparisons_are_run(lesions, monkeypatch):
    def stop(pairs, _folder, _dist):
        raise InterruptedError([pair.comparison.name for pair in pairs])

    monkeypatch.setattr("edge_derm.workflows.reproduce.check_and_estimate", stop)
    with pytest.raises(InterruptedError, match=r"^\['Adam'\]$"):
        edge_derm.reproduce("xception", lesions, size=32, comparison="Adam")
    with pytest.raises(UserError, match='Did you mean "Nadam"'):
        edge_derm.reproduce("xception", lesions, comparison=["Adam", "Nadamm"])


def test_comparisons_of_different_tasks_share_no_training_and_need_names_of_their_own(
    lesions, tmp_path, caplog
):
    paper, options = tmp_path / "paper.toml", {"pretrained": False, "epochs": 1}
    paper.write_text(PAPER.replace('head = "svm"', 'task = "malignant"'), encoding="utf-8")
    with caplog.at_level("INFO", "edge_derm"):
        edge_derm.reproduce(paper, lesions, out=tmp_path / "out", **options)
    assert sum(said.startswith("Epoch") for said in caplog.messages) == 4
    paper.write_text(PAPER.replace('"SVM"', '"softmax!"'), encoding="utf-8")
    with pytest.raises(UserError, match="a name of its own"):
        edge_derm.reproduce(paper, lesions, **options)


@pytest.mark.slow
def test_a_classifier_that_reuses_the_decks_and_features_scores_as_it_does_alone(lesions, tmp_path):
    def weights(out, *names):
        result = edge_derm.reproduce(
            "ddcnn-f", lesions, comparison=names, size=32, epochs=1, images=60, out=tmp_path / out
        )
        return [open_run(row.no_leak.run).record.id for row in result.comparisons]

    with_f, without_f = "Logistic regression, with F", "Logistic regression, without F"
    first, reusing = weights("both", with_f, without_f)
    assert [reusing] == weights("alone", without_f) != [first]


@pytest.mark.slow
@pytest.mark.parametrize("paper", PAPERS)
def test_every_paper_runs_quickly(lesions, paper, tmp_path):
    result = edge_derm.reproduce(paper, lesions, quick=True, images=30, out=tmp_path / "runs")
    names = [row.name for row in result.comparisons]
    assert names == [each.name for each in read_recipe(paper).comparisons]
    shutil.rmtree(tmp_path / "runs")  # Up to a gigabyte.
