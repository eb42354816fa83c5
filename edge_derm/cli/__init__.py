"""The command line. Each command parses, calls its function in `edge_derm`, and prints."""
