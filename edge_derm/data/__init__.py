"""From folders and tables as users bring them to labelled, grouped, split and cached images."""
