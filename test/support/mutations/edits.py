"""Random edits of bytes, text, JSON and protobuf messages. Each takes a `random.Random`."""

import copy
import json
import math
import re
import zipfile
from io import BytesIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

INTEGERS = (0, 1, -1, 2, -2, 3, 5, 7, 16, 33, 100, -100, 10**6, 2**31, 10**12, 2**62)
INTEGERS += (2**63 - 1, -(2**63))
FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e9, 1e38, math.inf, -math.inf, math.nan)
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.){0,40}"|[%@#!^]?[\w.]+|\S')
_ODD_TOKENS = ("", '"', "\\", "é", "\0", "1e999", "9" * 5000, "[" * 600, "(" * 600, "{" * 600)
_ODD_VALUES = (None, True, "", "x", "\ud800", [], {}, [[]], [None], {"x": 1}, 10**30, *FLOATS)


def of_bytes(data, rng):
    """Half of the edits are near the start, where a format has its header."""
    at = rng.randrange(len(data) if rng.random() < 0.5 else min(len(data), 160))
    length = rng.choice((1, 1, 1, 2, 8, 40))
    return rng.choice(
        (
            data[:at],
            data[:at] + data[at + length :],
            data[:at] + rng.randbytes(length) + data[at:],
            data[:at] + data[at : at + length] + data[at:],
            data[:at] + rng.randbytes(length) + data[at + length :],
            data[:at] + b"\xff" * length + data[at + length :],
            *[data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]] * 3,
        )
    )


def _kind(token):
    return "0" if token[0].isdigit() else "a" if token[0].isalpha() else token[0]


def of_text(data, rng):
    """Mostly a token in the place of another of its kind, which gets past a parser."""
    text, how = data.decode(), rng.random()
    if how < 0.15:
        return of_bytes(data, rng)
    if how < 0.35:
        lines = text.split("\n")
        line = lines[place := rng.randrange(len(lines))]
        del lines[place : place + rng.choice((0, 1, 1, 3))]
        lines.insert(rng.randrange(len(lines) + 1), rng.choice((line, "")))
        return "\n".join(lines).encode()
    tokens = [*_TOKEN.finditer(text)]
    words = [token for token in tokens if len(token[0]) > 1 or token[0].isalnum()]
    old = rng.choice(tokens if how < 0.45 else words)
    if how < 0.45:
        new = rng.choice((rng.choice(_ODD_TOKENS), rng.choice(tokens)[0]))
    elif old[0].strip('"').isdecimal():
        new = old[0].replace(old[0].strip('"'), str(rng.choice(INTEGERS)))
    else:
        new = rng.choice([token[0] for token in words if _kind(token[0]) == _kind(old[0])])
    if how > 0.9:
        return re.sub(rf"(?<!\w){re.escape(old[0])}(?!\w)", lambda _: new, text).encode()
    return (text[: old.start()] + new + text[old.end() :]).encode()


def of_json(data, rng):
    if rng.random() < 0.25:
        return of_text(data, rng)
    top = json.loads(data)
    places, waiting = [], [top]
    while waiting:
        holder = waiting.pop()
        keys = holder if isinstance(holder, dict) else range(len(holder))
        places += [(holder, key) for key in keys]
        waiting += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    holder, key = rng.choice(places)
    alike = [other[k] for other, k in places if type(other[k]) is type(holder[key])]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(rng.choice(rng.choice((_ODD_VALUES, INTEGERS, alike))))
    return json.dumps(top, indent=1).encode()


def of_archive(data, rng):
    """Mostly a zip file that is whole, with one member edited or left out."""
    if rng.random() < 0.2:
        return of_bytes(data, rng)
    with zipfile.ZipFile(BytesIO(data)) as old, zipfile.ZipFile(file := BytesIO(), "w") as new:
        names = old.namelist()
        chosen = rng.choices(names, [old.getinfo(name).file_size ** 0.5 for name in names])[0]
        for name in names:
            if name != chosen:
                new.writestr(name, old.read(name))
            elif rng.random() < 0.95:
                is_json = name.endswith(".json") and len(old.read(name)) > 2
                new.writestr(name, (of_json if is_json else of_bytes)(old.read(name), rng))
    return file.getvalue()


def _messages(message):
    yield message
    for field, value in message.ListFields():
        if field.type == field.TYPE_MESSAGE:
            for inner in [value] if field.has_presence else value:
                yield from _messages(inner)


def _scalar(field, old, model, rng):
    if field.name in ("elem_type", "data_type", "version", "type", "data_location"):
        return rng.randrange(2 if field.name == "data_location" else 15 if field.enum_type else 30)
    if field.name == "op_type":
        return rng.choice(sorted({schema.name for schema in onnx.defs.get_all_schemas()}))
    if field.type == field.TYPE_STRING:
        nodes = (m for m in _messages(model) if isinstance(m, onnx.NodeProto))
        return rng.choice(["", "?", *(name for n in nodes for name in (*n.input, *n.output))])
    if field.type == field.TYPE_BYTES:
        return of_bytes(old or b"x", rng)
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return rng.choice(FLOATS)
    if field.type == field.TYPE_INT64:
        return rng.choice(INTEGERS)
    return rng.randrange(100)


def _edit_field(model, rng):
    """Any field of any message: cleared, or with a value more, fewer or changed."""
    message = rng.choice([*_messages(model)])
    present = [field for field, _ in message.ListFields()]
    field = rng.choice(present if present and rng.random() < 0.85 else message.DESCRIPTOR.fields)
    value, how = getattr(message, field.name), rng.random()
    is_message = field.type == field.TYPE_MESSAGE
    if how < 0.1:
        message.ClearField(field.name)
    elif field.has_presence and is_message:
        value.Clear() if how < 0.5 else value.SetInParent()
    elif field.has_presence:
        setattr(message, field.name, _scalar(field, value, model, rng))
    elif not value:
        value.add() if is_message else value.append(_scalar(field, None, model, rng))
    elif how < 0.3:
        del value[rng.randrange(len(value))]
    elif how < 0.5 or is_message:
        value.append(rng.choice(value))
    else:
        place = rng.randrange(len(value))
        value[place] = _scalar(field, value[place], model, rng)


def _edit_constant(model, rng):
    """A tensor that is still whole, with another element or shape."""
    tensors = [m for m in _messages(model) if isinstance(m, onnx.TensorProto)]
    whole = [t for t in tensors if t.data_type in (t.FLOAT, t.INT64, t.INT32) and 0 not in t.dims]
    if not whole:
        return _edit_attribute(model, rng)
    array = numpy_helper.to_array(tensor := rng.choice(whole)).copy()
    if rng.random() < 0.3:
        array = np.resize(array, rng.choice(((), (0,), (1,), (2,), (5,), (40,), (2, 2), (1, 0))))
    else:
        number = rng.choice(FLOATS if array.dtype.kind == "f" else INTEGERS)
        array.flat[rng.randrange(array.size)] = np.array(number).astype(array.dtype)
    return tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _edit_attribute(model, rng):
    """One that the op's schema has, of the right type and with any value."""
    node = rng.choice([m for m in _messages(model) if isinstance(m, onnx.NodeProto)])
    numbers = [rng.choice(INTEGERS[: rng.choice((7, None))]) for _ in range(rng.randrange(1, 5))]
    values = {"INT": numbers[0], "INTS": numbers, "FLOAT": rng.choice(FLOATS), "STRING": "?"}
    known = onnx.defs.has(node.op_type, node.domain)
    formals = onnx.defs.get_schema(node.op_type, node.domain).attributes if known else {}
    if not (names := sorted(name for name in formals if formals[name].type.name in values)):
        return _edit_field(model, rng)
    new = helper.make_attribute(name := rng.choice(names), values[formals[name].type.name])
    old = next((a for a in node.attribute if a.name == name), None) or node.attribute.add()
    return old.CopyFrom(new)


def _edit_size(model, rng):
    shapes = [m for m in _messages(model) if isinstance(m, onnx.TensorShapeProto)]
    dims, how = rng.choice(shapes or [onnx.TensorShapeProto()]).dim, rng.random()
    if how < 0.2 or not dims:
        dims.add(dim_value=rng.choice((0, 1, 2)))
    elif how < 0.4:
        del dims[rng.randrange(len(dims))]
    elif how < 0.55:
        rng.choice(dims).dim_param = "n"
    else:
        rng.choice(dims).dim_value = rng.choice(INTEGERS)


def of_onnx(data, rng):
    if rng.random() < 0.15:
        return of_bytes(data, rng)
    model = onnx.ModelProto.FromString(data)
    rng.choice((_edit_field, _edit_field, _edit_constant, _edit_attribute, _edit_size))(model, rng)
    return model.SerializeToString()
