package org.edgederm.benchmark

import java.nio.ByteBuffer
import java.nio.ByteOrder
import java.util.Random
import kotlin.math.abs
import kotlin.math.hypot
import org.edgederm.classifier.Network
import org.tensorflow.lite.DataType

/** How a backend's outputs compare with those of one CPU thread. A GPU can be wrong and say nothing. */
data class Agreement(
    /** The largest difference in an input's outputs, averaged over the inputs. May be NaN. */
    val meanDifference: Double,
    val tolerance: Double,
) {
    val holds get() = meanDifference <= tolerance
}

private const val PROBES = 32

// A GPU computes an int8 model in floats, so its outputs are never quite the CPU's.
private const val ROUNDING_ALLOWANCE = 0.02
private const val SMALLEST_TOLERANCE = 1e-4

internal fun compare(outputs: List<FloatArray>, reference: List<FloatArray>): Agreement {
    // Where the model gives all probes much the same answer, a delegate that ignores its input would
    // stay within the allowance. So it must also come closer than the answers to other probes do.
    val spread = meanDifference(reference, reference.drop(1) + reference.take(1))
    val tolerance = (spread / 3).coerceIn(SMALLEST_TOLERANCE, ROUNDING_ALLOWANCE)
    return Agreement(meanDifference(outputs, reference), tolerance)
}

private fun meanDifference(these: List<FloatArray>, those: List<FloatArray>) =
    these.zip(those) { a, b -> a.indices.maxOf { abs(a[it] - b[it]) } }.average()

internal fun Network.probeOutputs() = List(PROBES) { run(probe(it)) }

/** A blotch on skin, the same on every phone. Plain noise would get one and the same answer. */
internal fun Network.probe(number: Int): ByteArray {
    val random = Random(number * 7919L)
    val (height, width) = if (inputShape.size == 4) inputShape.subList(1, 3) else listOf(1, 1)
    val skin = listOf(200, 150, 130).map { it + random.nextInt(40) }
    val patches = List(16) { listOf(70, 40, 30).map { it + random.nextInt(50) } }
    val radius = 0.15 + 0.3 * random.nextDouble()

    val bytes = ByteBuffer.allocate(inputBytes).order(ByteOrder.nativeOrder())
    for (at in 0 until inputShape.fold(1, Int::times)) {
        val x = (at / 3 % width).toDouble() / width
        val y = (at / 3 / width % height).toDouble() / height
        val depth = ((radius - hypot(x - 0.5, y - 0.5)) * 12).coerceIn(0.0, 1.0)
        val blotch = patches[(4 * y).toInt() * 4 + (4 * x).toInt()]
        val level = skin[at % 3] * (1 - depth) + blotch[at % 3] * depth + random.nextInt(8)
        // Only other people's models take floats.
        if (inputType == DataType.FLOAT32) bytes.putFloat(level.toFloat() / 255) else bytes.put(level.toInt().toByte())
    }
    return bytes.array()
}
