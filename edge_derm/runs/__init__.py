"""The run folder: everything that training leaves, in files that are never unpickled."""
