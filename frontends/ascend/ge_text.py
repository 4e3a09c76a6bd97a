"""Parsing GE's text protos, with a schema of the fields that say what a graph computes."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from fusewright.core import dtypes
from fusewright.core import text as texts
from fusewright.core.dtypes import DType
from fusewright.core.errors import ModelError, UnsupportedError

# Each message's fields, as name:type. A star marks one that repeats. Other fields are skipped.
_MESSAGES = {
    "Graph": "input:string* op:Op* asc_graph_attr:Space asc_node:AscNode*",
    "Op": "name:string type:string input:string* attr:Entry* input_desc:Desc* output_desc:Desc*",
    "Entry": "key:string value:Value",
    "Value": "s:bytes i:int64 f:double expression:string",
    "Desc": "dtype:DataType shape:Dims attr_groups:Groups",
    "Dims": "dim:int64*",
    "Groups": "attr_group_def:Group*",
    "Group": "tensor_attr_group:Symbols",
    "Symbols": "origin_symbol_shape:string*",
    "Space": "axis:Axis*",
    "Axis": "id:int64 size:string",
    "AscNode": "input_src:Source* outputs:Output* attr:NodeAttr",
    "Source": "src_node_name:string",
    "Output": "attr:View",
    "View": "dtype:DataType axis_ids:int64* repeats:string* strides:string*",
    "NodeAttr": "name:string type:string ir_attr_def:Entries",
    "Entries": "attr:Entry*",
}
_DTYPES = {f"DT_{dtype.name.upper()}": dtype for dtype in dtypes.NAME}
_DTYPES |= {"DT_FLOAT": dtypes.F32, "DT_DOUBLE": dtypes.F64, "DT_BF16": dtypes.BF16}
# GE numbers its element types in two ways, so ours are out of the range of both.
_FIRST_DTYPE = 1000

_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|#.*""")
_BLOCK = re.compile(r"\b(op|asc_graph_attr|asc_node)\s*:?\s*\{")
# A line outside any message, once its strings are emptied.
_TOP_LEVEL = re.compile(r'$|[a-z_]+\s*(:?\s*\{|:\s*(""|-?\d+$))|""$')


@cache
def _graph_class() -> Any:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="ge", syntax="proto3")
    enum = file.enum_type.add(name="DataType")
    enum.value.add(name="DT_UNDEFINED", number=0)
    for number, name in enumerate(_DTYPES, _FIRST_DTYPE):
        enum.value.add(name=name, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (key, kind, star) in enumerate(re.findall(r"(\w+):(\w+)(\*?)", fields), 1):
            label = field.LABEL_REPEATED if star else field.LABEL_OPTIONAL
            added = message.field.add(name=key, number=number, label=label)
            if kind.islower():
                added.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                added.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
                added.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Graph"))


def dtype_of(message: Any) -> DType | None:
    """The element type of a descriptor or a view, if it states one."""
    if not message.dtype:
        return None
    if message.dtype - _FIRST_DTYPE not in range(len(_DTYPES)):
        raise UnsupportedError(
            f"dtype {message.dtype} is ambiguous; write a name, as in DT_FLOAT16"
        )
    return list(_DTYPES.values())[int(message.dtype) - _FIRST_DTYPE]


def parse_message(text: str, name: str) -> Any:
    """An outer graph or an ascgraph. One message has the fields of both."""
    texts.require_shallow(text, name)
    try:
        return text_format.Parse(text, _graph_class()(), allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        cause = re.sub(r" : '.{200,}': ", " : ", str(error))[:300]
        raise ModelError(f"{name} is not a valid text proto: {cause}") from error


def parse(text: str, name: str) -> Any:
    """The graph in a file, in any of its wrappings."""
    if escaped := re.search(r'^"?(\{(\\[nrt]|\s)*\\".*\})', text, re.MULTILINE):
        try:
            text = json.loads(f'"{escaped[1]}"')
        except ValueError as error:
            raise ModelError(f"{name} is not a valid escaped JSON envelope: {error}") from error
    if re.search(r'"compute_graph"\s*:', text):
        envelope = texts.json_values(text, name)[0]
        graph = envelope.get("compute_graph") if isinstance(envelope, dict) else None
        if not isinstance(graph, str):
            raise ModelError(f'{name}: expected the text of a graph under "compute_graph"')
        return parse_message(graph, f"the compute_graph of {name}")
    return parse_message(_without_prose(text, name), name)


def _without_prose(text: str, name: str) -> str:
    """Blank the lines above and below the graph, so that errors keep their line numbers."""
    lines = text.split("\n")
    bare = [_STRING.sub(lambda m: "" if m[0][0] == "#" else '""', line) for line in lines]
    blocks = [n for n, line in enumerate(bare) if _BLOCK.search(line) and _TOP_LEVEL.match(line)]
    if not blocks:
        raise ModelError(f"{name} has no line that starts a GE graph. Copy the whole file.")
    start = end = blocks[0]
    while start and _TOP_LEVEL.match(bare[start - 1]):
        start -= 1
    depth = 0
    while end < len(lines) and (end <= blocks[-1] or depth or _TOP_LEVEL.match(bare[end])):
        depth += bare[end].count("{") - bare[end].count("}")
        end += 1
    return "\n" * start + "\n".join(lines[start:end])
