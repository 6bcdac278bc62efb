"""Writes an array in each of the forms that MLIR has for a constant."""

import numpy as np

FORMS = ("splat", "hex splat", "list", "hex", "resource")


def fit_to(form, array):
    """The nearest array that the form can hold."""
    return np.full_like(array, array.flat[0]) if "splat" in form and array.size else array


def attribute(form, array, name):
    """The attribute without its type. A resource also needs `resources` at the end of the file."""
    if array.size == 0:
        return "dense<>"
    if form == "resource":
        return f"dense_resource<{name}>"
    if form == "splat":
        return f"dense<{_element(array.flat[0])}>"
    if form == "list":
        return f"dense<{_nested(array)}>"
    if array.dtype == np.bool_:
        bits = np.packbits(array.ravel(), bitorder="little")
        data = bytes([255 * int(array.flat[0])]) if form == "hex splat" else bits.tobytes()
    else:
        data = (array.ravel()[:1] if form == "hex splat" else array).tobytes()
    return f'dense<"0x{data.hex()}">'


def resources(arrays):
    blobs = ", ".join(f'{name}: "0x40000000{a.tobytes().hex()}"' for name, a in arrays.items())
    return f"{{-# dialect_resources: {{ builtin: {{ {blobs} }} }} #-}}\n" if arrays else ""


def _nested(array):
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _element(array[()])


def _element(value):
    if value.dtype.kind in "bi":
        return str(value).lower()
    if np.isfinite(value):
        return f"{float(value):.17e}"
    return f"0x{np.array(value).view(f'u{value.itemsize}'):X}"
