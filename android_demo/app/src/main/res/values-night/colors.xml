<?xml version="1.0" encoding="utf-8"?>
<resources>
    <bool name="is_light">false</bool>
    <color name="background">#121218</color>
    <color name="card">#22222B</color>
    <color name="outline">#484754</color>
    <color name="text">#E7E5EE</color>
    <color name="text_secondary">#B9B7C5</color>
    <color name="accent">#BAC1FF</color>
    <color name="on_accent">#121A62</color>
    <color name="accent_container">#30355F</color>
    <color name="warning">#FFB68F</color>
    <color name="warning_container">#43230F</color>
</resources>
