package org.edgederm.classifier

/** A file cannot serve as a model. Word the [problem] for users; the message is for logs. */
class ModelException(val problem: Problem, cause: Throwable? = null) :
    Exception(listOfNotNull(problem.description, cause?.message).joinToString(": "), cause) {

    enum class Problem(internal val description: String) {
        NOT_TFLITE("not a TFLite file"),
        FOREIGN("a TFLite file that edge-derm did not export"),
        TOO_NEW("exported by a newer edge-derm"),
        DAMAGED("damaged or cut short"),
        CANNOT_RUN("the runtime cannot load it"),
    }
}
