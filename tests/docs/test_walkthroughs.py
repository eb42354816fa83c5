"""The README's sequence, the how-to pages and the CI job, typed into a shell as they stand."""

import csv
import re
import shutil
import zipfile

import numpy as np
import openpyxl
import pytest
import timm
import torch
from PIL import Image
from pillow_heif import register_heif_opener

import edge_derm
from edge_derm.data.generated import generate_lesions
from tests.docs.pages import blocks, job_commands
from tests.docs.transcripts import follow, shell

pytestmark = pytest.mark.slow


def rows_of(lesions):
    """Each generated image's path, its lesion, and whether that is a melanoma."""
    with (lesions / "labels.csv").open(encoding="utf-8-sig") as file:
        _, *rows = csv.reader(file)
    return [(lesions / "images" / name, lesion, kind == "melanoma") for name, lesion, kind in rows]


def header_in(page):
    (table,) = blocks(page, "csv")
    return table.splitlines()[0].split(",")


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture
def ham10000(lesions, tmp_path):
    """Generated lesions, laid out as HAM10000 is."""
    folder = tmp_path / "data/ham10000"
    folder.mkdir(parents=True)
    table = [["lesion_id", "image_id", "dx", "dx_type"]]
    for number, (image, lesion, is_melanoma) in enumerate(rows_of(lesions)):
        name = f"ISIC_{number:07d}"
        shutil.copy(image, folder / f"{name}.jpg")
        table.append([f"HAM_00{lesion[-5:]}", name, "mel" if is_melanoma else "nv", "histo"])
    write_table(folder / "HAM10000_metadata.csv", table)
    return folder


def test_the_readme(ham10000, tmp_path):
    (tmp_path / "my-photos").mkdir()
    shutil.copy(ham10000 / "ISIC_0000000.jpg", tmp_path / "my-photos/mole.jpg")
    (script,) = [each for each in blocks("README.md", "sh") if "edge-derm train" in each]
    printed = shell(script, tmp_path)
    assert re.search(r"my-photos/mole.jpg: (other|melanoma)", printed)
    assert "LiteRT" in (tmp_path / "runs/first/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("ham10000")
def test_two_papers(tmp_path):
    reproduce, compare = blocks("docs/how-to/compare-models.md", "sh", "Compare two papers")
    printed = shell(reproduce, tmp_path)
    assert re.search(r"Adam: xception.*DenseNet-121, softmax", printed, re.DOTALL)
    # Quick runs have too few test images for a pass, and which one is better is chance.
    printed = shell(f"{compare.strip()} || test $? != 2", tmp_path)
    assert re.search(r"Old +New +Change +Budget +95% bounds", printed)


def make_clinic(folder, lesions, header):
    register_heif_opener()
    (folder / "Dr Müller").mkdir(parents=True)
    book = openpyxl.Workbook()
    for row in (["Lesion log"], [], header):
        book.active.append(row)
    on_its_side = Image.Exif()
    on_its_side[0x0112] = 6
    for number, (image, lesion, is_melanoma) in enumerate(rows_of(lesions)):
        name = f"lésion {number}.{'JPG' if number % 100 else 'HEIC'}"
        photo = Image.open(image).resize((300, 400))
        photo.save(folder / "Dr Müller" / name, exif=on_its_side.tobytes())
        result = "pending" if number == 7 else "Melanoma in situ" if is_melanoma else "Naevus"
        book.active.append([int(lesion[-5:]), name, result, 50, "clinical"])
        if number == 100:
            book.active.append([])
    book.save(folder / "Lesion log (final).xlsx")


@pytest.mark.usefixtures("android_tools")
def test_a_clinic(lesions, tmp_path):
    page = "docs/how-to/phone-app.md"
    first, second = tmp_path / "first", tmp_path / "second"
    make_clinic(first / "clinic", lesions, header_in(page))
    follow(page, first, "Check the data", "Train")

    shutil.copytree(first / "runs", second / "runs")
    (second / "photos").mkdir()
    for number, photo in enumerate((first / "clinic/Dr Müller").iterdir()):
        photo.rename(second / "photos" / f"{number}{photo.suffix.lower()}")
    shutil.rmtree(first)
    follow(page, second, "Export", "Build the apps", "Share the evidence")

    model = second / "clinic.tflite"
    assert zipfile.ZipFile(second / "clinic.apk").read("assets/model.tflite") == model.read_bytes()
    info = edge_derm.load(model).info
    assert (info.data_kind, info.gate.verdict) == ("clinical", "inconclusive")
    assert (second / "clinic-web/index.html").is_file()
    report = (second / "share/report.html").read_text(encoding="utf-8")
    assert "clinic.tflite" in report
    assert "lésion" not in report


def test_adapting_to_a_clinic(tutorial):
    generate_lesions(tutorial / "clinic", 400, seed=5)
    for path in (tutorial / "clinic/images").iterdir():
        pixels = np.asarray(Image.open(path)) * (0.6, 0.7, 0.8) + 50
        Image.fromarray(pixels.astype(np.uint8)).save(path, quality=92)
    steps = "Measure the loss", "Fine-tune", "Confirm it on held-out images"
    follow("docs/how-to/adapt-to-a-clinic.md", tutorial, *steps)
    follow("docs/threshold.md", tutorial, "Move the threshold", "Fit it on your own images")


def train_elsewhere(rows, out):
    """As a team would, with no edge-derm, at the size and with the means on the page."""
    torch.manual_seed(0)
    pixels = np.stack([Image.open(image).resize((128, 128)) for image, *_ in rows]) / 255
    pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    inputs = torch.tensor(pixels).float().permute(0, 3, 1, 2)
    labels = torch.tensor([int(is_melanoma) for *_, is_melanoma in rows])
    model = timm.create_model("resnet18", num_classes=2)
    optimiser = torch.optim.AdamW(model.parameters(), 5e-4)
    for _ in range(4):
        for batch in torch.randperm(len(rows)).split(16):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
            optimiser.step()
    torch.save({"epoch": 4, "state_dict": model.state_dict()}, out)


def test_a_jetson_release(lesions, tmp_path):
    page = "docs/how-to/jetson.md"
    rows = [row for row in rows_of(lesions) if row[0].stem.endswith("view1")]
    del rows[371]  # It looks like lesion 129, in another split, and so would need --skip-bad.
    splits = ["train"] * 128 + ["val"] * 52 + ["test"] * (len(rows) - 180)
    (tmp_path / "images/jpg").mkdir(parents=True)
    table = [header_in(page)]
    for (image, lesion, is_melanoma), split in zip(rows, splits, strict=True):
        shutil.copy(image, tmp_path / "images/jpg")
        table.append([f"jpg/{image.name}", int(is_melanoma), lesion, split])
    write_table(tmp_path / "images/labels.csv", table)
    train_elsewhere(rows[:128], tmp_path / "mine.pth")

    steps = "Make a run of your model", "Export", "Gate it in CI"
    assert "Verdict: pass" in follow(page, tmp_path, *steps)
    (test,) = blocks(page, "python")
    (tmp_path / "test_release.py").write_text(test, encoding="utf-8")
    assert "1 passed" in shell("pytest", tmp_path)

    table[-1][1] ^= 1
    write_table(tmp_path / "images/labels.csv", table)
    assert "1 labelled differently" in shell("pytest", tmp_path, exit_code=1)


def test_the_ci_job(release, demo):
    page = "docs/regression-tests.md"
    (release / "images").unlink()
    (release / "test_accuracy.py").write_text(blocks(page, "python")[0], encoding="utf-8")
    steps = job_commands("full")
    assert "2 passed" in shell("\n".join(steps), release, IMAGES=str(demo.data))
    assert "model.tflite passes" in (release / "evidence/report.html").read_text(encoding="utf-8")
