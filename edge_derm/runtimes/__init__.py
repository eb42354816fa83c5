"""One way to run a model, whichever runtime does the work."""
