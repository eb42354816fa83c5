<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="PlatformTheme" parent="android:Theme.Material.Light.NoActionBar" />

    <style name="ColouredTheme" parent="PlatformTheme">
        <item name="android:colorAccent">@color/accent</item>
        <item name="android:colorBackground">@color/background</item>
        <item name="android:statusBarColor">@color/background</item>
        <item name="android:windowBackground">@color/background</item>
        <item name="android:windowLightStatusBar">@bool/is_light</item>
    </style>

    <style name="AppTheme" parent="ColouredTheme" />
</resources>
