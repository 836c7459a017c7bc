"""Where a built library's bytes are.

A format's reader gives an Image, a linker map adds names and objects, `spans` cuts the file so that each byte is
counted once, and `owners` gives each part a component and its ops.
"""
