<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:id="@+id/model_screen"
    android:layout_width="match_parent"
    android:layout_height="match_parent">

    <LinearLayout style="@style/Page">

        <TextView style="@style/Title" android:text="@string/tab_model" />

        <LinearLayout style="@style/Buttons">
            <Button android:id="@+id/open_model" style="@style/Action" android:text="@string/open_model" />
            <Button android:id="@+id/use_built_in" style="@style/Action" android:text="@string/use_built_in" />
        </LinearLayout>

        <TextView android:id="@+id/model_problem" style="@style/Problem" />
        <LinearLayout android:id="@+id/facts" style="@style/Card" android:visibility="gone" />
        <TextView style="@style/Small" android:text="@string/notice" />
    </LinearLayout>
</ScrollView>
