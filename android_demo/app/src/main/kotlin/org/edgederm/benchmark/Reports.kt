package org.edgederm.benchmark

import org.edgederm.classifier.ModelException
import org.edgederm.classifier.ModelInfo
import org.edgederm.classifier.TfliteFile
import org.json.JSONArray
import org.json.JSONObject
import org.tensorflow.lite.TensorFlowLite

// The JSON of the benchmark screen and of the headless run. The app's README lists the keys.

private const val FORMAT_VERSION = 1

/** What is being measured, and on what: a latency means nothing without its device. */
fun describeSetup(file: TfliteFile, device: Device): JSONObject {
    val info = try {
        ModelInfo.of(file)
    } catch (_: ModelException) {
        null
    }
    return jsonOf(
        "format_version" to FORMAT_VERSION,
        "device" to device.describe(),
        "runtime" to TensorFlowLite.runtimeVersion(),
        "model" to info?.run { jsonOf("name" to name, "target" to target, "size" to size, "run_id" to runId) },
        "file_bytes" to file.content.limit(),
    )
}

fun Measurement.toJson(): JSONObject = when (this) {
    is Measurement.Failed -> jsonOf("backend" to "$backend", "error" to reason)
    is Measurement.Done -> jsonOf(
        "backend" to "$backend",
        "load_ms" to loadMs,
        "first_run_ms" to timing.firstRunMs,
        "median_ms" to timing.medianMs,
        "p90_ms" to timing.p90Ms,
        "p99_ms" to timing.p99Ms,
        "runs" to timing.runs,
        "median_by_tenth_ms" to timing.medianByTenthMs,
        "peak_memory_mb" to peakMemoryMb,
        "delegation" to delegation?.run {
            jsonOf("delegate" to delegate, "nodes" to nodes, "total_nodes" to totalNodes, "partitions" to partitions)
        },
        "agrees_with_cpu" to agreement.holds,
        "mean_difference" to agreement.meanDifference,
        "tolerance" to agreement.tolerance,
    )
}

/** Unlike JSONObject itself, this keeps a null, and writes NaN as one. */
fun jsonOf(vararg entries: Pair<String, Any?>) =
    JSONObject().apply { entries.forEach { (key, value) -> put(key, jsonValue(value)) } }

private fun jsonValue(value: Any?): Any = when (value) {
    null -> JSONObject.NULL
    is List<*> -> JSONArray(value.map(::jsonValue))
    is Float, is Double -> (value as Number).toDouble().takeIf(Double::isFinite) ?: JSONObject.NULL
    else -> value
}
