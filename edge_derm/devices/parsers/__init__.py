"""Readers of what the devices' programs print. Output that they do not know is an error."""
