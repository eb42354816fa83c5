<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="AppTheme" parent="ColouredTheme">
        <item name="android:navigationBarColor">@color/background</item>
        <item name="android:windowLightNavigationBar">@bool/is_light</item>
    </style>
</resources>
