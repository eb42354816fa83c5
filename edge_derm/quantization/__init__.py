"""From an FP32 network to a simulated int8 one: graph preparation, range search and QAT."""
