"""Scores, their intervals, and the gate's verdict. Nothing here knows about models or files."""
