package org.edgederm.demo

import android.content.Context
import android.graphics.Canvas
import android.graphics.Paint
import android.util.AttributeSet
import android.view.View

/** A probability from 0 to 1, with a tick at the threshold. The text above it says the same. */
class ThresholdBar(context: Context, attributes: AttributeSet?) : View(context, attributes) {
    private val paint = Paint(Paint.ANTI_ALIAS_FLAG)
    private var probability = 0f
    private var threshold = 0f
    private var fill = R.color.text_secondary

    fun show(probability: Float, threshold: Float, isFlagged: Boolean) {
        this.probability = probability
        this.threshold = threshold
        fill = if (isFlagged) R.color.warning else R.color.text_secondary
        invalidate()
    }

    override fun onDraw(canvas: Canvas) {
        val tick = resources.displayMetrics.density * 1.5f
        val tickAt = tick + threshold * (width - 2 * tick)
        canvas.drawPill(R.color.outline, 0f, width.toFloat(), inset = height / 4f)
        canvas.drawPill(fill, 0f, probability * width, inset = height / 4f)
        canvas.drawPill(R.color.text, tickAt - tick, tickAt + tick, inset = 0f)
    }

    private fun Canvas.drawPill(colour: Int, left: Float, right: Float, inset: Float) {
        val bottom = this@ThresholdBar.height - inset
        val radius = minOf(right - left, bottom - inset) / 2
        paint.color = context.getColor(colour)
        drawRoundRect(left, inset, right, bottom, radius, radius, paint)
    }
}
