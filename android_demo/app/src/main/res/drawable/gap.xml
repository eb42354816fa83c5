<?xml version="1.0" encoding="utf-8"?>
<shape xmlns:android="http://schemas.android.com/apk/res/android">
    <size android:width="12dp" android:height="12dp" />
    <solid android:color="@android:color/transparent" />
</shape>
