package org.edgederm.demo

import android.content.Intent
import android.os.Build
import android.view.View
import android.view.ViewGroup
import android.widget.TextView
import org.edgederm.benchmark.Measurement
import org.edgederm.benchmark.describeSetup
import org.edgederm.benchmark.toJson
import org.edgederm.classifier.Backend
import org.json.JSONArray

/** Times the model on each backend, and shares the result. */
class BenchmarkScreen(root: View, controller: Controller) : Screen(root) {
    private val run = button(R.id.run_benchmark, controller::runBenchmark)
    private val share = button(R.id.share) { share(controller.state) }
    private var shown = emptyList<Measurement>()

    init {
        view<TextView>(R.id.device).show(text(R.string.device, Phone.name, Build.VERSION.RELEASE))
    }

    override fun show(state: UiState) {
        run.isEnabled = state.model != null && !state.isBenchmarking
        share.isEnabled = state.measurements.isNotEmpty() && !state.isBenchmarking
        root.keepScreenOn = state.isBenchmarking
        if (state.measurements != shown) view<ViewGroup>(R.id.measurements).show(state.measurements.map(::row))
        shown = state.measurements
    }

    private fun row(measurement: Measurement): Row {
        val title = when (val backend = measurement.backend) {
            is Backend.Cpu -> root.resources.getQuantityString(R.plurals.cpu, backend.threads, backend.threads)
            Backend.Gpu -> text(R.string.gpu)
        }
        return when (measurement) {
            is Measurement.Failed -> Row(title, text(R.string.backend_failed))
            is Measurement.Done -> with(measurement) {
                val lines = listOfNotNull(
                    text(R.string.timing, timing.medianMs, timing.p90Ms),
                    delegation?.let { text(R.string.delegation, it.nodes, it.totalNodes) },
                )
                val warning = text(R.string.outputs_differ, agreement.meanDifference).takeUnless { agreement.holds }
                Row(title, lines.joinToString("\n"), warning)
            }
        }
    }

    private fun share(state: UiState) {
        val report = describeSetup(state.model?.classifier?.file ?: return, Phone)
            .put("measurements", JSONArray(state.measurements.map { it.toJson() }))
        // Few apps accept application/json, and all accept text.
        val intent = Intent(Intent.ACTION_SEND).setType("text/plain").putExtra(Intent.EXTRA_TEXT, report.toString(1))
        root.context.startActivity(Intent.createChooser(intent, null))
    }
}
