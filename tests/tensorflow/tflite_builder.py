"""Small .tflite files, written with the flatbuffers package."""

import flatbuffers

CODES = {"ADD": 0, "CONV_2D": 3, "FULLY_CONNECTED": 9, "LSTM": 16, "SOFTMAX": 25, "BROADCAST_TO": 130, "FUTURE": 999}
TYPES = {"f32": 0, "i32": 2, "i64": 4, "i16": 7, "i8": 9, "i4": 17}


def tflite(*subgraphs, unused=(), weights=b"weights", outside=(0, 0)):
    """A subgraph is a list of nodes such as "CONV_2D@3 i8 i8 i32 > i8". An op that is not in CODES is custom."""
    builder = flatbuffers.Builder()

    def table(*fields):
        builder.StartObject(8)
        for slot, kind, value in fields:
            getattr(builder, f"Prepend{kind}Slot")(slot, value, 0)
        return builder.EndObject()

    def vector(items, kind="UOffsetTRelative"):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            getattr(builder, f"Prepend{kind}")(item)
        return builder.EndVector()

    def holder(*members):
        return table(*((slot, "UOffsetTRelative", value) for slot, value in members))

    def code(text):
        name, _, version = text.partition("@")
        number = CODES.get(name, 32)
        custom = [(1, "UOffsetTRelative", builder.CreateString(name))] if number == 32 else []
        return table((0, "Int8", min(number, 127)), (2, "Int32", int(version or 0)), (3, "Int32", number), *custom)

    def indices(types):
        return vector([-1 if one == "-" else list(TYPES).index(one) for one in types.split()], "Int32")

    def node(text):
        op, _, types = text.partition(" ")
        inputs, outputs = map(indices, types.split(">"))
        return table((0, "Uint32", ops.index(op)), (1, "UOffsetTRelative", inputs), (2, "UOffsetTRelative", outputs))

    ops = [*dict.fromkeys(text.split()[0] for nodes in subgraphs for text in nodes), *unused]
    data = builder.CreateByteVector(weights)
    buffers = vector([holder((0, data)), table((1, "Uint64", outside[0]), (2, "Uint64", outside[1]))])
    tensors = vector([table((1, "Int8", number)) for number in TYPES.values()])
    graphs = vector([holder((0, tensors), (3, vector(list(map(node, nodes))))) for nodes in subgraphs])
    builder.Finish(holder((1, vector(list(map(code, ops)))), (2, graphs), (4, buffers)), b"TFL3")
    return bytes(builder.Output())
