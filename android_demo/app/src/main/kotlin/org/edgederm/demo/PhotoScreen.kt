package org.edgederm.demo

import android.view.View
import android.widget.SeekBar
import android.widget.TextView
import kotlin.math.roundToInt
import org.edgederm.classifier.ImageKind

/** Get a photo, frame the lesion, say how it was taken, and see the result. */
class PhotoScreen(root: View, controller: Controller, takePhoto: () -> Unit, pickPhoto: () -> Unit) : Screen(root) {
    private val frameView = view<FrameView>(R.id.frame)
    private val zoom = view<SeekBar>(R.id.zoom)
    private val result = ResultCard(view(R.id.result))

    // The result is scrolled into view when it first comes, and again after a rotation.
    private var revealsResult = controller.state.kind != null
    private val kinds = Choice(view(R.id.kinds), KIND_BUTTONS) { kind ->
        revealsResult = true
        controller.chooseKind(kind)
    }

    init {
        button(R.id.take_photo, takePhoto)
        button(R.id.pick_photo, pickPhoto)
        frameView.onReframe = controller::reframe
        zoom.max = steps(Frame.MAX_ZOOM)
        zoom.setOnSeekBarChangeListener(object : SeekBar.OnSeekBarChangeListener {
            override fun onProgressChanged(bar: SeekBar, progress: Int, fromUser: Boolean) {
                if (fromUser) controller.reframe(controller.state.frame.zoomedTo(1 + progress / STEPS_PER_ZOOM))
            }

            override fun onStartTrackingTouch(bar: SeekBar) = Unit

            override fun onStopTrackingTouch(bar: SeekBar) = Unit
        })
    }

    override fun show(state: UiState) {
        val noModel = R.string.no_model.takeIf { state.model == null && state.jobs == 0 }
        view<TextView>(R.id.photo_problem).show((state.photoProblem ?: noModel)?.let { text(it) })
        view<View>(R.id.introduction).isPresent = state.photo == null
        view<View>(R.id.with_photo).isPresent = state.photo != null
        frameView.show(state.photo, state.frame)
        zoom.progress = steps(state.frame.zoom)
        kinds.show(state.kind)
        view<View>(R.id.kind_generated).isPresent =
            ImageKind.GENERATED in listOf(state.model?.info?.imageKind, state.kind)
        result.show(state)
        if (revealsResult && result.root.isPresent) {
            revealsResult = false
            result.scrollIntoView()
        }
    }

    private fun steps(zoom: Float) = ((zoom - 1) * STEPS_PER_ZOOM).roundToInt()

    private companion object {
        const val STEPS_PER_ZOOM = 20f
        val KIND_BUTTONS = mapOf(
            ImageKind.DERMOSCOPIC to R.id.kind_dermoscopic,
            ImageKind.CLINICAL to R.id.kind_clinical,
            ImageKind.GENERATED to R.id.kind_generated,
        )
    }
}
