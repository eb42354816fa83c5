"""One writer for each format, each with a check of what it wrote."""
