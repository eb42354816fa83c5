<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="Panes" parent="Stack">
        <item name="android:orientation">horizontal</item>
    </style>

    <style name="Pane" parent="Stack">
        <item name="android:layout_width">0dp</item>
        <item name="android:layout_weight">1</item>
    </style>
</resources>
