"""Runs inside another runtime's environment: guest.py RUNTIME FILE [PIXELS.npy ANSWERS.json]"""

import json
import sys
from importlib import import_module
from pathlib import Path

INTERPRETERS = {
    "tensorflow": "tensorflow.lite.python.interpreter",
    "tflite-runtime": "tflite_runtime.interpreter",
    "arm64": "ai_edge_litert.interpreter",
}


def build_engine(file):
    import tensorrt_rtx_libs  # noqa: F401

    trt = import_module("tensorrt_rtx_bindings")
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(Path(file).read_bytes()), parser.get_error(0)
    assert builder.build_serialized_network(network, builder.create_builder_config()).nbytes


def classifier(runtime, file):
    if runtime == "onnxruntime":
        session = import_module(runtime).InferenceSession(file)
        return lambda image: session.run(None, {"image": image[None]})[0][0, 1]
    if runtime == "mediapipe":
        mediapipe = import_module(runtime)
        task = mediapipe.tasks.vision.ImageClassifier.create_from_model_path(file)

        def classify(image):
            result = task.classify(mediapipe.Image(mediapipe.ImageFormat.SRGB, image))
            scores = {c.category_name: c.score for c in result.classifications[0].categories}
            return scores["melanoma"]

        return classify
    runner = import_module(INTERPRETERS[runtime]).Interpreter(file).get_signature_runner()
    return lambda image: runner(image=image[None])["probabilities"][0, 1]


def main(runtime, file, pixels=None, answers=None):
    if runtime == "tensorrt-rtx":
        return build_engine(file)
    classify = classifier(runtime, file)
    probabilities = [float(classify(image)) for image in import_module("numpy").load(pixels)]
    Path(answers).write_text(json.dumps(probabilities), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
