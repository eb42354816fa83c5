package org.edgederm.demo

import android.content.ClipData
import android.content.ContentProvider
import android.content.ContentValues
import android.content.Context
import android.content.Intent
import android.database.Cursor
import android.database.MatrixCursor
import android.net.Uri
import android.os.ParcelFileDescriptor
import android.provider.MediaStore
import android.provider.OpenableColumns
import java.io.File

/** Lends the camera app one private file to write its photo to. Whatever the URI, it is that file. */
class CaptureProvider : ContentProvider() {
    private val file get() = file(checkNotNull(context))

    override fun onCreate() = true

    override fun getType(uri: Uri) = "image/jpeg"

    override fun openFile(uri: Uri, mode: String): ParcelFileDescriptor =
        ParcelFileDescriptor.open(file, ParcelFileDescriptor.parseMode(mode))

    override fun query(
        uri: Uri,
        columns: Array<String>?,
        where: String?,
        values: Array<String>?,
        order: String?,
    ): Cursor {
        val row = mapOf(OpenableColumns.DISPLAY_NAME to file.name, OpenableColumns.SIZE to file.length())
        val names = columns ?: row.keys.toTypedArray()
        return MatrixCursor(names).apply { addRow(names.map(row::get)) }
    }

    override fun insert(uri: Uri, row: ContentValues?): Uri? = null

    override fun update(uri: Uri, row: ContentValues?, where: String?, values: Array<String>?) = 0

    override fun delete(uri: Uri, where: String?, values: Array<String>?) = 0

    companion object {
        fun file(context: Context) = File(context.cacheDir, "capture.jpg")

        fun cameraIntent(context: Context) = Intent(MediaStore.ACTION_IMAGE_CAPTURE).apply {
            val uri = Uri.parse("content://${context.packageName}.capture/capture.jpg")
            putExtra(MediaStore.EXTRA_OUTPUT, uri)
            // Access is granted to the clip's URI, not to an extra's.
            clipData = ClipData.newRawUri(null, uri)
            addFlags(Intent.FLAG_GRANT_READ_URI_PERMISSION or Intent.FLAG_GRANT_WRITE_URI_PERMISSION)
        }
    }
}
