<?xml version="1.0" encoding="utf-8"?>
<adaptive-icon xmlns:android="http://schemas.android.com/apk/res/android">
    <background>
        <color android:color="#3F4AA8" />
    </background>
    <foreground android:drawable="@drawable/launcher_foreground" />
</adaptive-icon>
