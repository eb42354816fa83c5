"""Builds the Android app in `android_demo/` without Gradle."""
