"""Inference that is also sent to boards, so it needs only Python 3.6, NumPy and a runtime."""
