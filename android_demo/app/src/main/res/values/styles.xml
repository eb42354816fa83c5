<?xml version="1.0" encoding="utf-8"?>
<resources>
    <style name="Block" parent="">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">wrap_content</item>
    </style>

    <style name="Stack" parent="Block">
        <item name="android:baselineAligned">false</item>
        <item name="android:divider">@drawable/gap</item>
        <item name="android:orientation">vertical</item>
        <item name="android:showDividers">middle</item>
    </style>

    <style name="Page" parent="Stack">
        <item name="android:padding">16dp</item>
    </style>

    <!-- One above the other, or side by side on a wide screen. -->
    <style name="Panes" parent="Stack" />
    <style name="Pane" parent="Stack" />

    <style name="Card" parent="Page">
        <item name="android:background">@drawable/card</item>
    </style>

    <style name="Buttons" parent="Stack">
        <item name="android:orientation">horizontal</item>
    </style>

    <style name="Body" parent="Block">
        <item name="android:lineSpacingMultiplier">1.1</item>
        <item name="android:textColor">@color/text</item>
        <item name="android:textSize">16sp</item>
    </style>

    <style name="Small" parent="Body">
        <item name="android:textColor">@color/text_secondary</item>
        <item name="android:textSize">14sp</item>
    </style>

    <style name="Heading" parent="Body">
        <item name="android:accessibilityHeading">true</item>
        <item name="android:fontFamily">sans-serif-medium</item>
    </style>

    <style name="Title" parent="Heading">
        <item name="android:textSize">22sp</item>
    </style>

    <style name="Problem" parent="Body">
        <item name="android:accessibilityLiveRegion">polite</item>
        <item name="android:background">@drawable/warning</item>
        <item name="android:padding">16dp</item>
        <item name="android:visibility">gone</item>
    </style>

    <style name="Option" parent="Body">
        <item name="android:minHeight">48dp</item>
        <item name="android:paddingStart">8dp</item>
    </style>

    <style name="Action" parent="android:Widget.Material.Button.Borderless">
        <item name="android:layout_width">0dp</item>
        <item name="android:layout_height">match_parent</item>
        <item name="android:layout_weight">1</item>
        <item name="android:background">@drawable/pill</item>
        <item name="android:backgroundTint">@color/action</item>
        <item name="android:minHeight">48dp</item>
        <item name="android:paddingHorizontal">16dp</item>
        <item name="android:paddingVertical">8dp</item>
        <item name="android:textAllCaps">false</item>
        <item name="android:textColor">@color/action_text</item>
        <item name="android:textSize">16sp</item>
    </style>

    <style name="Tab" parent="Action">
        <item name="android:layout_width">wrap_content</item>
        <item name="android:backgroundTint">@color/tab</item>
        <item name="android:button">@null</item>
        <item name="android:minWidth">48dp</item>
        <item name="android:paddingHorizontal">4dp</item>
        <item name="android:textColor">@color/text</item>
        <item name="android:textSize">14sp</item>
    </style>
</resources>
