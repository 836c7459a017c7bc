"""The project file, opreduce.yaml."""
