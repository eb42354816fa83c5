package org.edgederm.demo

import android.app.Activity
import android.content.ActivityNotFoundException
import android.content.Intent
import android.os.Build
import android.os.Bundle
import android.view.View

/** Holds the three screens, and talks to other apps for them. */
class MainActivity : Activity() {
    private lateinit var controller: Controller

    override fun onCreate(savedInstanceState: Bundle?) {
        super.onCreate(savedInstanceState)
        setContentView(R.layout.main)
        // The list of recent apps would store a picture of the screen, with the photo on it.
        if (Build.VERSION.SDK_INT >= 33) setRecentsScreenshotEnabled(false)

        controller = lastNonConfigurationInstance as? Controller ?: Controller(applicationContext)
        // With saved state, the camera app may be about to hand its photo to this new process.
        if (savedInstanceState == null) controller.discardCapture()

        val root = window.decorView
        val screens = mapOf(
            Tab.PHOTO to PhotoScreen(root.find(R.id.photo_screen), controller, ::takePhoto, ::pickPhoto),
            Tab.MODEL to ModelScreen(root.find(R.id.model_screen), controller, ::pickModel),
            Tab.BENCHMARK to BenchmarkScreen(root.find(R.id.benchmark_screen), controller),
        )
        val tabs = Choice(
            root.find(R.id.tabs),
            mapOf(Tab.PHOTO to R.id.tab_photo, Tab.MODEL to R.id.tab_model, Tab.BENCHMARK to R.id.tab_benchmark),
            controller::showTab,
        )
        val busy = root.find<View>(R.id.busy)
        controller.onChange = { state ->
            tabs.show(state.tab)
            busy.visibility = if (state.jobs > 0) View.VISIBLE else View.INVISIBLE
            for ((tab, screen) in screens) {
                screen.root.isPresent = tab == state.tab
                screen.show(state)
            }
        }
        controller.onChange(controller.state)
    }

    override fun onRetainNonConfigurationInstance(): Any = controller

    override fun onDestroy() {
        if (isChangingConfigurations) controller.onChange = {} else controller.close()
        super.onDestroy()
    }

    override fun onActivityResult(requestCode: Int, resultCode: Int, data: Intent?) {
        val uri = data?.data.takeIf { resultCode == RESULT_OK }
        when (requestCode) {
            TAKE_PHOTO -> if (resultCode == RESULT_OK) controller.openCapture() else controller.discardCapture()
            PICK_PHOTO -> uri?.let(controller::openPhoto)
            PICK_MODEL -> uri?.let(controller::openModel)
        }
    }

    private fun takePhoto() {
        if (!launch(CaptureProvider.cameraIntent(this), TAKE_PHOTO)) controller.reportPhotoProblem(R.string.no_camera)
    }

    private fun pickPhoto() {
        if (!launch(picker("image/*"), PICK_PHOTO)) controller.reportPhotoProblem(R.string.no_picker)
    }

    private fun pickModel() {
        if (!launch(picker("*/*"), PICK_MODEL)) controller.reportModelProblem(R.string.no_picker)
    }

    private fun picker(type: String) =
        Intent(Intent.ACTION_GET_CONTENT).setType(type).addCategory(Intent.CATEGORY_OPENABLE)

    private fun launch(intent: Intent, requestCode: Int) = try {
        startActivityForResult(intent, requestCode)
        true
    } catch (_: ActivityNotFoundException) {
        false
    }

    private companion object {
        const val TAKE_PHOTO = 1
        const val PICK_PHOTO = 2
        const val PICK_MODEL = 3
    }
}
