<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="PlatformTheme" parent="android:Theme.Material.NoActionBar" />
</resources>
