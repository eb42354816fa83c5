<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:id="@+id/result"
    style="@style/Card">

    <TextView android:id="@+id/headline" style="@style/Title" android:accessibilityLiveRegion="polite" />
    <TextView android:id="@+id/meaning" style="@style/Body" android:accessibilityLiveRegion="polite" />

    <LinearLayout android:id="@+id/figures" style="@style/Stack">

        <TextView android:id="@+id/probability" style="@style/Body" />

        <org.edgederm.demo.ThresholdBar
            android:id="@+id/threshold_bar"
            android:layout_width="match_parent"
            android:layout_height="20dp"
            android:importantForAccessibility="no" />

        <TextView android:id="@+id/likeliest" style="@style/Body" />
        <TextView android:id="@+id/caveats" style="@style/Body" android:fontFamily="sans-serif-medium" />
        <TextView android:id="@+id/time_taken" style="@style/Small" />
    </LinearLayout>
</LinearLayout>
