"""Where models are timed and tried: this machine, a board over SSH, or a phone over adb."""
