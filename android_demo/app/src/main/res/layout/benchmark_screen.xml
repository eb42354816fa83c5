<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:id="@+id/benchmark_screen"
    android:layout_width="match_parent"
    android:layout_height="match_parent">

    <LinearLayout style="@style/Page">

        <TextView style="@style/Title" android:text="@string/tab_benchmark" />
        <TextView style="@style/Body" android:text="@string/benchmark_method" />

        <LinearLayout style="@style/Buttons">
            <Button android:id="@+id/run_benchmark" style="@style/Action" android:text="@string/run_benchmark" />
            <Button android:id="@+id/share" style="@style/Action" android:text="@string/share" />
        </LinearLayout>

        <TextView android:id="@+id/device" style="@style/Heading" />

        <LinearLayout
            android:id="@+id/measurements"
            style="@style/Card"
            android:accessibilityLiveRegion="polite"
            android:visibility="gone" />
    </LinearLayout>
</ScrollView>
