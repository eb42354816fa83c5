<?xml version="1.0" encoding="utf-8"?>
<selector xmlns:android="http://schemas.android.com/apk/res/android">
    <item android:color="@color/accent_container" android:state_checked="true" />
    <item android:color="@color/background" />
</selector>
