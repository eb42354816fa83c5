"""The public functions: one for each command. They neither print nor exit."""
