<?xml version="1.0" encoding="utf-8"?>
<resources>
    <bool name="is_light">true</bool>
    <color name="background">#F6F5FA</color>
    <color name="card">#FFFFFF</color>
    <color name="outline">#D3D1DE</color>
    <color name="text">#1B1B22</color>
    <color name="text_secondary">#55545F</color>
    <color name="accent">#3F4AA8</color>
    <color name="on_accent">#FFFFFF</color>
    <color name="accent_container">#E1E2FA</color>
    <color name="warning">#9A3A00</color>
    <color name="warning_container">#FFE9DC</color>
</resources>
