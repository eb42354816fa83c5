<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android"
    android:layout_width="match_parent"
    android:layout_height="match_parent"
    android:fitsSystemWindows="true"
    android:orientation="vertical">

    <FrameLayout
        android:layout_width="match_parent"
        android:layout_height="0dp"
        android:layout_weight="1">

        <include layout="@layout/photo_screen" />
        <include layout="@layout/model_screen" />
        <include layout="@layout/benchmark_screen" />
    </FrameLayout>

    <ProgressBar
        android:id="@+id/busy"
        style="@android:style/Widget.Material.ProgressBar.Horizontal"
        android:layout_width="match_parent"
        android:layout_height="8dp"
        android:contentDescription="@string/busy"
        android:indeterminate="true" />

    <RadioGroup
        android:id="@+id/tabs"
        style="@style/Block"
        android:baselineAligned="false"
        android:orientation="horizontal"
        android:paddingHorizontal="16dp"
        android:paddingBottom="8dp">

        <RadioButton android:id="@+id/tab_photo" style="@style/Tab" android:text="@string/tab_photo" />
        <RadioButton android:id="@+id/tab_model" style="@style/Tab" android:text="@string/tab_model" />
        <RadioButton android:id="@+id/tab_benchmark" style="@style/Tab" android:text="@string/tab_benchmark" />
    </RadioGroup>
</LinearLayout>
