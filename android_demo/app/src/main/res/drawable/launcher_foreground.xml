<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="108dp"
    android:height="108dp"
    android:viewportWidth="108"
    android:viewportHeight="108">
    <path
        android:pathData="M34,44v-10h10M64,34h10v10M74,64v10h-10M44,74h-10v-10"
        android:strokeColor="#FFFFFF"
        android:strokeLineCap="round"
        android:strokeLineJoin="round"
        android:strokeWidth="4" />
    <path
        android:fillColor="#FFB68F"
        android:pathData="M53,44c6,-1 12,4 11,10c-1,5 -3,10 -10,10c-5,0 -6,-4 -9,-7c-3,-5 2,-12 8,-13z" />
</vector>
