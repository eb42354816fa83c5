"""Our int8 file beside the peer route's, from the same weights and calibration images.

    python bench/peer_route.py runs/RUN [--file FILE] [--split val|test] [--data DATA]

The peer route is litert-torch, then ai-edge-quantizer's static int8 recipe. It is given the bare
network, and its input is normalised and quantized outside its file and outside the timing.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from tabulate import tabulate

import edge_derm
from edge_derm.data.cache import PixelStack
from edge_derm.machine import describe_machine
from edge_derm.metrics.gate import Budget, compare
from edge_derm.models.classifier import Classifier
from edge_derm.models.inputs import as_images
from edge_derm.quiet import silenced
from edge_derm.runs.folder import open_run
from edge_derm.workflows.export import quantization_images
from edge_derm.workflows.held_out import own_split

ROUNDS, RUNS_PER_ROUND = 200, 20


def normalised(classifier: Classifier, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    return classifier.normalise(as_images(pixels)).permute(0, 2, 3, 1).numpy()


def peer_file(classifier: Classifier, calibration: PixelStack) -> bytes:
    import litert_torch
    from ai_edge_quantizer import quantizer, recipe

    # As edge-derm does, to avoid the converter's fault with channels-last weights.
    contiguous = classifier.network.to(memory_format=torch.contiguous_format)
    network = litert_torch.to_channel_last_io(contiguous, args=[0]).eval()
    example = torch.zeros(1, classifier.size, classifier.size, 3)
    tool = quantizer.Quantizer(bytearray(litert_torch.convert(network, (example,)).model_content()))
    tool.load_quantization_recipe(recipe.static_wi8_ai8())
    samples = [{"args_0": normalised(classifier, pixels)} for pixels in calibration.batches(1)]
    return bytes(tool.quantize(tool.calibrate({"serving_default": samples})).quantized_model)


def open_interpreter(content: bytes) -> Interpreter:
    interpreter = Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def peer_probabilities(
    peer: Interpreter, classifier: Classifier, images: PixelStack
) -> NDArray[np.float64]:
    (entry,), (output,) = peer.get_input_details(), peer.get_output_details()
    (scale, zero_point), logits = entry["quantization"], []
    for pixels in images.batches(1):
        steps = np.rint(normalised(classifier, pixels) / scale) + zero_point
        peer.set_tensor(entry["index"], steps.clip(-128, 127).astype(np.int8))
        peer.invoke()
        logits.append(peer.get_tensor(output["index"])[0] * output["quantization"][0])
    return torch.tensor(np.array(logits), dtype=torch.float64).softmax(dim=1).numpy()


def interleaved_medians_ms(calls: dict[str, Callable[[], None]]) -> dict[str, float]:
    """Short turns in alternating order, so that a busy moment costs both the same."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for turn in range(ROUNDS):
        for name in list(calls)[:: 1 if turn % 2 else -1]:
            calls[name]()  # Brings its weights back into the processor's cache.
            for _ in range(RUNS_PER_ROUND):
                started = time.perf_counter()
                calls[name]()
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * float(np.median(values)) for name, values in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("run", type=Path)
    parser.add_argument(
        "--file", type=Path, nargs="*", help="default: the run's int8 exports, or a new one"
    )
    parser.add_argument(
        "--split", choices=["val", "test"], default="val", help="test is for a frozen recipe"
    )
    parser.add_argument(
        "--data", type=Path, nargs="*", default=[], help="where the run's images are now"
    )
    arguments = parser.parse_args()

    run = open_run(arguments.run)
    files = arguments.file or sorted(run.path.glob("exports/*-int8*.tflite"))
    files = files or [edge_derm.export(run.path, data=arguments.data).file]
    images, classifier = own_split(run, arguments.split, arguments.data), run.classifier()
    with silenced():
        contents = {
            "peer route": peer_file(
                classifier, quantization_images(run, arguments.data).calibration
            )
        }
        contents |= {file.name: file.read_bytes() for file in files}
        interpreters = {name: open_interpreter(content) for name, content in contents.items()}
    latencies = interleaved_medians_ms({name: each.invoke for name, each in interpreters.items()})
    fp32 = edge_derm.load(run.path).probabilities_of_all(images.pixels)
    outputs = {
        "peer route": peer_probabilities(interpreters["peer route"], classifier, images.pixels)
    }
    outputs |= {
        file.name: edge_derm.load(file).probabilities_of_all(images.pixels) for file in files
    }

    results = {
        name: compare(
            fp32,
            probabilities,
            images.truth,
            threshold=run.record.threshold,
            budget=Budget(),
            images=[sample.image for sample in images.samples],
            positive_class=run.record.positive_class,
        )
        for name, probabilities in outputs.items()
    }
    peer_error = results["peer route"].mean_abs_probability_change
    rows = [
        {
            "File": name,
            "Mean |Δp|": f"{result.mean_abs_probability_change:.4f}",
            "Error / peer's": f"{result.mean_abs_probability_change / peer_error:.2f}",
            "Changed": f"{result.changed_decisions:.1%}",
            "AUC drop": f"{result.drops['auc'].value:+.4f}",
            "Gate": result.verdict,
            "Median ms": f"{latencies[name]:.3f}",
            "Time / peer's": f"{latencies[name] / latencies['peer route']:.3f}",
            "MB": f"{len(contents[name]) / 1e6:.2f}",
        }
        for name, result in results.items()
    ]
    print(
        f"{run.path}, {len(fp32):,} images of {images.description}; one thread of "
        f"{describe_machine()}\n"
    )
    print(tabulate(rows, "keys", "github", disable_numparse=True))
    print(f"\n{images.notice}")


if __name__ == "__main__":
    main()
