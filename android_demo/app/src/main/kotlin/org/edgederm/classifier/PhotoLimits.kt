package org.edgederm.classifier

import kotlin.math.abs
import org.json.JSONObject

/** Why a photo cannot be judged. The [reason] is the one that `edge-derm predict` gives. */
enum class Flaw(val reason: String) {
    BLANK("blank"),
    TOO_DARK("too dark"),
    TOO_BRIGHT("too bright"),
    NOT_SKIN("not skin"),
    BLURRED("blurred"),
}

/**
 * The rule of `edge_derm/usability.py`, which explains each limit. It works on integer sums, so the
 * two give the same answer. A limit that the file lacks has the same default in both.
 */
class PhotoLimits internal constructor(json: JSONObject) {
    private val minContrast = json.optDouble("min_contrast", 0.015)
    private val darkLevel = json.optInt("dark_level", 30)
    private val maxDarkShare = json.optDouble("max_dark_share", 0.98)
    private val brightLevel = json.optInt("bright_level", 250)
    private val maxBrightShare = json.optDouble("max_bright_share", 0.25)
    private val maxColourCast = json.optDouble("max_colour_cast", 1.4)
    private val minSkinShare = json.optDouble("min_skin_share", 0.05)
    private val minSharpness = json.optDouble("min_sharpness", 1.85)

    /** What is wrong with these [size] × [size] RGB bytes, if anything. */
    fun flawOf(pixels: ByteArray, size: Int): Flaw? {
        val side = if (size < SMALLEST_AVERAGED_SIZE) 1 else (size + MOST_CELLS - 1) / MOST_CELLS
        val area = side * side
        val grid = List(size / side) { row -> List(size / side) { Cell(pixels, size, side, row, it) } }
        val cells = grid.flatten()

        fun isDark(cell: Cell) = cell.brightest <= darkLevel * area
        fun isBright(cell: Cell) = cell.channels.count { it >= brightLevel * area } >= 2
        fun isSkin(cell: Cell) =
            cell.brightest - cell.channels.min() >= GREY_TINT * area && cell.brightest <= maxColourCast * cell.red

        return when {
            isBlank(cells.map { it.grey.toLong() }) -> Flaw.BLANK
            cells.count(::isDark) > maxDarkShare * cells.size -> Flaw.TOO_DARK
            cells.count(::isBright) > maxBrightShare * cells.size -> Flaw.TOO_BRIGHT
            cells.count(::isSkin) < minSkinShare * cells.size -> Flaw.NOT_SKIN
            MARGIN_DIVISORS.all { isBlurred(grid, grid.size / it) } -> Flaw.BLURRED
            else -> null
        }
    }

    private fun isBlank(grey: List<Long>): Boolean {
        val totalSquared = grey.sum().let { it * it }
        return grey.size * grey.sumOf { it * it } - totalSquared <= minContrast * minContrast * totalSquared
    }

    private fun isBlurred(grid: List<List<Cell>>, margin: Int): Boolean {
        val inner = margin until grid.size - margin
        val rows = inner.map { y -> inner.map { x -> grid[y][x].grey } }
        val columns = inner.map { x -> inner.map { y -> grid[y][x].grey } }
        val second = (rows + columns).map(::secondDifferences)
        val fine = second.sumOf { magnitude(secondDifferences(it)) }
        val coarse = second.sumOf { magnitude(it.drop(1).dropLast(1)) }
        return fine <= minSharpness * coarse
    }

    private fun secondDifferences(line: List<Int>) = line.windowed(3) { (a, b, c) -> a + c - 2 * b }

    private fun magnitude(line: List<Int>) = line.sumOf { abs(it).toLong() }

    /** The sums of red, green and blue over one square of [side] pixels. */
    private class Cell(pixels: ByteArray, size: Int, side: Int, row: Int, column: Int) {
        val channels = IntArray(3) { channel ->
            (0 until side * side).sumOf {
                val pixel = (row * side + it / side) * size + column * side + it % side
                pixels[3 * pixel + channel].toInt() and 0xFF
            }
        }
        val red = channels[0]
        val grey = channels.sum()
        val brightest = channels.max()
    }

    private companion object {
        const val MOST_CELLS = 48
        const val SMALLEST_AVERAGED_SIZE = 64
        const val GREY_TINT = 2
        val MARGIN_DIVISORS = listOf(16, 4)
    }
}
