"""One reader for each general file format: protobuf, flatbuffer and YAML."""
