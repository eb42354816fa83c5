package org.edgederm.demo

import android.annotation.SuppressLint
import android.content.Context
import android.graphics.Bitmap
import android.graphics.Canvas
import android.graphics.Paint
import android.graphics.RectF
import android.os.Bundle
import android.util.AttributeSet
import android.view.GestureDetector
import android.view.MotionEvent
import android.view.ScaleGestureDetector
import android.view.View
import android.view.accessibility.AccessibilityNodeInfo
import kotlin.math.min
import kotlin.math.roundToInt

/** Shows exactly the part of the photo that the model gets. Pinch and drag to change it. */
class FrameView(context: Context, attributes: AttributeSet?) : View(context, attributes) {
    var onReframe: (Frame) -> Unit = {}

    private var photo: Bitmap? = null
    private var frame = Frame()
    private val paint = Paint(Paint.FILTER_BITMAP_FLAG)
    private val bounds = RectF()

    private val pinch = ScaleGestureDetector(context, object : ScaleGestureDetector.SimpleOnScaleGestureListener() {
        override fun onScale(detector: ScaleGestureDetector): Boolean {
            // The point between the fingers stays where it is.
            val (x, y) = detector.focusX / width - 0.5f to detector.focusY / height - 0.5f
            val zoomed = frame.zoomedTo(frame.zoom * detector.scaleFactor)
            val growth = zoomed.zoom / frame.zoom - 1
            onReframe(zoomed.movedBy(x * growth, y * growth))
            return true
        }
    })

    private val drag = GestureDetector(context, object : GestureDetector.SimpleOnGestureListener() {
        override fun onScroll(first: MotionEvent?, last: MotionEvent, distanceX: Float, distanceY: Float): Boolean {
            onReframe(frame.movedBy(distanceX / width, distanceY / height))
            return true
        }
    })

    init {
        clipToOutline = true
        drag.setIsLongpressEnabled(false)
    }

    fun show(photo: Bitmap?, frame: Frame) {
        if (photo != this.photo) requestLayout()
        this.photo = photo
        this.frame = frame
        invalidate()
    }

    override fun onMeasure(widthSpec: Int, heightSpec: Int) {
        val photo = photo ?: return setMeasuredDimension(0, 0)
        val tallest = TALLEST_SHARE * resources.displayMetrics.heightPixels
        val scale = min(MeasureSpec.getSize(widthSpec).toFloat() / photo.width, tallest / photo.height)
        setMeasuredDimension((photo.width * scale).roundToInt(), (photo.height * scale).roundToInt())
    }

    override fun onDraw(canvas: Canvas) {
        bounds.set(0f, 0f, width.toFloat(), height.toFloat())
        photo?.let { canvas.drawBitmap(it, frame.within(it.width, it.height), bounds, paint) }
    }

    // A tap does nothing. Screen readers get the actions below, and the slider.
    @SuppressLint("ClickableViewAccessibility")
    override fun onTouchEvent(event: MotionEvent): Boolean {
        // With nothing to drag, one finger scrolls the page.
        parent.requestDisallowInterceptTouchEvent(frame.zoom > 1 || event.pointerCount > 1)
        pinch.onTouchEvent(event)
        drag.onTouchEvent(event)
        return true
    }

    override fun onInitializeAccessibilityNodeInfo(info: AccessibilityNodeInfo) {
        super.onInitializeAccessibilityNodeInfo(info)
        for (move in MOVES.filter { it.from(frame) != frame }) {
            info.addAction(AccessibilityNodeInfo.AccessibilityAction(move.id, context.getString(move.label)))
        }
    }

    override fun performAccessibilityAction(action: Int, arguments: Bundle?): Boolean {
        val move = MOVES.find { it.id == action } ?: return super.performAccessibilityAction(action, arguments)
        onReframe(move.from(frame))
        return true
    }

    private class Move(val id: Int, val label: Int, val right: Float, val down: Float) {
        fun from(frame: Frame) = frame.movedBy(right, down)
    }

    private companion object {
        const val TALLEST_SHARE = 0.5f
        const val STEP = 0.25f
        val MOVES = listOf(
            Move(R.id.move_left, R.string.move_left, -STEP, 0f),
            Move(R.id.move_right, R.string.move_right, STEP, 0f),
            Move(R.id.move_up, R.string.move_up, 0f, -STEP),
            Move(R.id.move_down, R.string.move_down, 0f, STEP),
        )
    }
}
