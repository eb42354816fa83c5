"""Where models are timed."""
