package org.edgederm.benchmark

import org.edgederm.classifier.millisecondsSince

/** After the first run and a warm-up, time at least [runs] runs, for at least [seconds]. */
data class Method(val runs: Int = 100, val seconds: Double = 2.0)

/** Of one image at a time, from pixels to probabilities. */
data class Timing(
    val firstRunMs: Double,
    val medianMs: Double,
    val p90Ms: Double,
    val p99Ms: Double,
    val runs: Int,
    /** The median of each tenth of the runs, in order. It climbs when a phone throttles. */
    val medianByTenthMs: List<Double>,
)

private val ONCE = Method(runs = 1, seconds = 0.0)
private val WARM_UP = Method(runs = 3, seconds = 0.5)

internal fun time(method: Method, run: () -> Unit): Timing {
    val firstRunMs = repeatFor(ONCE, run).single()
    repeatFor(WARM_UP, run)
    val times = repeatFor(method, run)
    val parts = minOf(10, times.size)
    val tenths = List(parts) { times.copyOfRange(it * times.size / parts, (it + 1) * times.size / parts) }
    return Timing(
        firstRunMs = firstRunMs,
        medianMs = percentile(times, 50),
        p90Ms = percentile(times, 90),
        p99Ms = percentile(times, 99),
        runs = times.size,
        medianByTenthMs = tenths.map { percentile(it, 50) },
    )
}

/** Interpolates between neighbours, as NumPy does for `edge-derm bench`. */
private fun percentile(values: DoubleArray, percent: Int): Double {
    val sorted = values.sortedArray()
    val rank = sorted.lastIndex * percent / 100.0
    val below = rank.toInt()
    return sorted[below] + (rank - below) * (sorted[minOf(below + 1, sorted.lastIndex)] - sorted[below])
}

private fun repeatFor(method: Method, run: () -> Unit): DoubleArray {
    var timesMs = DoubleArray(1024)
    var count = 0
    val began = System.nanoTime()
    while (count < method.runs || millisecondsSince(began) < 1000 * method.seconds) {
        if (count == timesMs.size) timesMs = timesMs.copyOf(2 * count)
        val started = System.nanoTime()
        run()
        timesMs[count++] = millisecondsSince(started)
    }
    return timesMs.copyOf(count)
}
