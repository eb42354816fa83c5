"""The code that runs on a board. It needs only Python 3.6 and NumPy."""
