"""A file given to the wrong command is named for what it is, with the command that reads it."""

import pytest

FILES = {
    "m.tflite": (b"\x1c\0\0\0TFL3", "LiteRT", "tf select"),
    "saved_model.pb": (b"\x08\x01\x12\0", "SavedModel", "tf select"),
    "frozen.pb": (b"\n\x05\n\x01x", "TensorFlow graph", "tf select"),
    "m.pte": (b"\x1c\0\0\0ET12", "ExecuTorch", "torch select"),
    "renamed.onnx": (b"\x1c\0\0\0ET12", "ExecuTorch", "torch select"),
    "m.ptl": (b"PK\3\4\0\0", "PyTorch model", "torch select"),
    "m.ort": (b"\x14\0\0\0ORTM", ".ort model", "config"),
    "M.ONNX": (b"\x08\x08", ".onnx model", "config"),
    "ort.wasm": (b"\0asm\1\0\0\0", "WebAssembly", "size"),
    "ort.aar": (b"PK\3\4\0\0", "package of libraries", "size"),
    "libort.so.1": (b"\x7fELF\2\1\1\0", "built library", "size"),
    "m.gguf": (b"GGUF\3\0\0\0", "GGUF", None),
}
# Each command line, with the command whose files it reads in that place.
COMMANDS = {
    "config FILE": "config",
    "reduce FILE --ort_root ROOT --dry_run": "config",
    "explain Add FILE --ort_root ROOT": "config",
    "check FILE --config CONFIG": "config",
    "verify FILE CONFIG": "size",
    "size FILE": "size",
    "torch select FILE": "torch select",
    "torch check FILE --selection FILE": "torch select",
    "torch allowlist --root_ops FILE": "torch select",
    "tf select FILE --dry_run": "tf select",
    "tf op-defs FILE --dry_run": "tf select",
    "tf check CONFIG --selection FILE": "tf check",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_message_names_the_kind_and_its_command(cli, mini, tmp_path, command):
    for name, (content, kind, reader) in FILES.items():
        if reader == COMMANDS[command]:
            continue
        (path := tmp_path / name).write_bytes(content)
        values = {"FILE": path, "ROOT": mini, "CONFIG": mini / "required_ops.config"}
        result = cli(*(values.get(word, word) for word in command.split()))
        assert (result.status, result.out) == (2, ""), name
        assert result.err.startswith(f"{path}: is ") and kind in result.err
        assert reader is None or f"'opreduce {reader}'" in result.err
