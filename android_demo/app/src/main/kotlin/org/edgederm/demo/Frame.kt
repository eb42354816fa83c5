package org.edgederm.demo

import android.graphics.Rect
import kotlin.math.roundToInt

/**
 * The part of a photo that the model gets. It has the photo's shape, so with no zoom the result is
 * that of `edge-derm predict`. The centre is given in fractions of the photo.
 */
data class Frame(val zoom: Float = 1f, val centreX: Float = 0.5f, val centreY: Float = 0.5f) {
    fun zoomedTo(zoom: Float) = copy(zoom = zoom.coerceIn(1f, MAX_ZOOM)).movedBy(0f, 0f)

    /** By fractions of the frame, and no further than the photo's edges. */
    fun movedBy(right: Float, down: Float): Frame {
        val half = 0.5f / zoom
        return copy(
            centreX = (centreX + right / zoom).coerceIn(half, 1 - half),
            centreY = (centreY + down / zoom).coerceIn(half, 1 - half),
        )
    }

    fun within(width: Int, height: Int): Rect {
        val (columns, rows) = span(centreX, width) to span(centreY, height)
        return Rect(columns.first, rows.first, columns.last + 1, rows.last + 1)
    }

    private fun span(centre: Float, pixels: Int): IntRange {
        val length = (pixels / zoom).roundToInt().coerceAtLeast(1)
        val first = (centre * pixels - length / 2f).roundToInt().coerceIn(0, pixels - length)
        return first until first + length
    }

    companion object {
        const val MAX_ZOOM = 6f
    }
}
