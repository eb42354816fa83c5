"""From an FP32 network to a simulated int8 one: graph preparation, range search and QAT."""

import os

# NNCF decides whether to send telemetry when it is first imported.
os.environ["NNCF_CI"] = "1"
