<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Block"
    android:orientation="vertical"
    android:screenReaderFocusable="true">

    <TextView android:id="@+id/row_title" style="@style/Small" />
    <TextView android:id="@+id/row_value" style="@style/Body" />
    <TextView android:id="@+id/row_warning" style="@style/Body" android:textColor="@color/warning" />
</LinearLayout>
