package org.edgederm.classifier

import java.nio.ByteBuffer
import java.nio.ByteOrder
import org.tensorflow.lite.DataType
import org.tensorflow.lite.Interpreter
import org.tensorflow.lite.gpu.GpuDelegate

/** Where a network runs. */
sealed interface Backend {
    data class Cpu(val threads: Int = 1) : Backend {
        override fun toString() = "cpu:$threads"
    }

    data object Gpu : Backend {
        override fun toString() = "gpu"
    }
}

/**
 * A TFLite model with one input, ready to run. It knows nothing about lesions.
 *
 * Create, use and close it on one thread: the GPU delegate insists on that.
 */
class Network(file: TfliteFile, backend: Backend = Backend.Cpu()) : AutoCloseable {
    private val gpu = if (backend is Backend.Gpu) GpuDelegate() else null
    private val interpreter = try {
        val options = Interpreter.Options()
        options.setNumThreads(if (backend is Backend.Cpu) backend.threads else 1)
        if (gpu != null) options.addDelegate(gpu)
        Interpreter(file.content, options)
    } catch (error: RuntimeException) {
        gpu?.close()
        throw error
    }

    val inputShape: List<Int> = interpreter.getInputTensor(0).shape().toList()
    val inputType: DataType = interpreter.getInputTensor(0).dataType()
    val inputBytes: Int = interpreter.getInputTensor(0).numBytes()

    private val input = nativeBuffer(inputBytes)
    private val outputTensor = interpreter.getOutputTensor(0)
    private val output = nativeBuffer(outputTensor.numBytes())

    /** From the bytes of the input tensor to the values of the first output. */
    fun run(bytes: ByteArray): FloatArray {
        require(bytes.size == inputBytes) { "The model takes $inputBytes bytes, not ${bytes.size}." }
        input.rewind()
        input.put(bytes).rewind()
        interpreter.run(input, output.rewind())
        val type = outputTensor.dataType()
        return FloatArray(outputTensor.numElements()) { index ->
            when (type) {
                DataType.FLOAT32 -> output.getFloat(4 * index)
                DataType.UINT8 -> dequantize(output.get(index).toInt() and 0xFF)
                DataType.INT8 -> dequantize(output.get(index).toInt())
                else -> throw IllegalArgumentException("The model's output is $type, not scores.")
            }
        }
    }

    override fun close() {
        interpreter.close()
        gpu?.close()
    }

    private fun dequantize(value: Int) =
        with(outputTensor.quantizationParams()) { scale * (value - zeroPoint) }

    private fun nativeBuffer(size: Int) = ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder())
}
