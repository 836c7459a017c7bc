"""Times opreduce beside the tools that it replaces: `python -m benchmarks.run [AREA...]`."""
