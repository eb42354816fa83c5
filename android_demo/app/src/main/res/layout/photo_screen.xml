<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android"
    android:id="@+id/photo_screen"
    android:layout_width="match_parent"
    android:layout_height="match_parent">

    <LinearLayout style="@style/Page">

        <TextView style="@style/Small" android:text="@string/notice" />

        <LinearLayout style="@style/Buttons">
            <Button android:id="@+id/take_photo" style="@style/Action" android:text="@string/take_photo" />
            <Button android:id="@+id/pick_photo" style="@style/Action" android:text="@string/pick_photo" />
        </LinearLayout>

        <TextView android:id="@+id/photo_problem" style="@style/Problem" />

        <LinearLayout android:id="@+id/introduction" style="@style/Card">
            <TextView style="@style/Title" android:text="@string/introduction_title" />
            <TextView style="@style/Body" android:text="@string/introduction" />
        </LinearLayout>

        <LinearLayout android:id="@+id/with_photo" style="@style/Panes">

            <LinearLayout style="@style/Pane">

                <org.edgederm.demo.FrameView
                    android:id="@+id/frame"
                    android:layout_width="wrap_content"
                    android:layout_height="wrap_content"
                    android:layout_gravity="center_horizontal"
                    android:background="@drawable/card"
                    android:contentDescription="@string/frame" />

                <LinearLayout style="@style/Stack" android:showDividers="none">

                    <TextView style="@style/Small" android:text="@string/frame_hint" />

                    <SeekBar
                        android:id="@+id/zoom"
                        android:layout_width="match_parent"
                        android:layout_height="48dp"
                        android:contentDescription="@string/zoom"
                        android:saveEnabled="false" />
                </LinearLayout>
            </LinearLayout>

            <LinearLayout style="@style/Pane">

                <RadioGroup android:id="@+id/kinds" style="@style/Block">
                    <TextView style="@style/Heading" android:text="@string/kind_question" />
                    <RadioButton android:id="@+id/kind_dermoscopic" style="@style/Option" android:text="@string/kind_dermoscopic" />
                    <RadioButton android:id="@+id/kind_clinical" style="@style/Option" android:text="@string/kind_clinical" />
                    <RadioButton android:id="@+id/kind_generated" style="@style/Option" android:text="@string/kind_generated" />
                </RadioGroup>

                <include layout="@layout/result_card" />
            </LinearLayout>
        </LinearLayout>
    </LinearLayout>
</ScrollView>
