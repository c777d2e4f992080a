"""Reads OTLP profiles without any of unspool's code, and checks the protocol's rules.

Usage: decoder.py FILE...      prints their samples as one list in JSON
"""

import json
import pathlib
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

# By message, its fields in the order of their numbers, as in opentelemetry-proto 1.10. A * is repeated.
SCHEMA = {
    "Request": "resource_profiles:*ResourceProfiles dictionary:Dictionary",
    "ResourceProfiles": "resource:Resource scope_profiles:*ScopeProfiles",
    "Resource": "attributes:*KeyValue",
    "KeyValue": "key:text value:AnyValue",
    "AnyValue": "string_value:text bool_value:int int_value:int",
    "ScopeProfiles": "scope:Scope profiles:*Profile",
    "Scope": "name:text",
    "Profile": "sample_type:ValueType samples:*Sample time_unix_nano:fixed duration_nano:int period_type:ValueType "
               "period:int",
    "ValueType": "type_strindex:int unit_strindex:int",
    "Sample": "stack_index:int attribute_indices:*int link_index:int values:*int",
    "Dictionary": "mapping_table:*Mapping location_table:*Location function_table:*Function link_table:*Link "
                  "string_table:*text attribute_table:*Attribute stack_table:*Stack",
    "Mapping": "memory_start:int memory_limit:int file_offset:int filename_strindex:int attribute_indices:*int",
    "Location": "mapping_index:int address:int lines:*Line attribute_indices:*int",
    "Line": "function_index:int line:int",
    "Function": "name_strindex:int system_name_strindex:int filename_strindex:int start_line:int",
    "Link": "",
    "Attribute": "key_strindex:int value:AnyValue",
    "Stack": "location_indices:*int",
}
TABLES = {field.split("_")[0]: field.split("*")[1] for field in SCHEMA["Dictionary"].split()}


def take_varint(data: Iterator[int]) -> int:
    value = 0
    for position, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value
    raise ValueError("a number is cut short")


def take_bytes(data: Iterator[int], size: int) -> bytes:
    return bytes([next(data) for _ in range(size)])


def decode(data: bytes, kind: str = "Request") -> Any:
    if kind == "text":
        return data.decode()
    fields = [field.split(":") for field in SCHEMA[kind].split()]
    values: dict[str, Any] = {name: [] if of[0] == "*" else 0 if of in ("int", "fixed") else decode(b"", of)
                              for name, of in fields}
    rest = iter(data)
    for tag in rest:
        assert 1 <= tag >> 3 <= len(fields), f"{kind} has no field {tag >> 3}"
        name, of = fields[(tag >> 3) - 1]
        assert tag & 7 == {"int": 0, "fixed": 1}.get(of, 2), f"{name} has the wrong wire type"
        if of == "int":
            values[name] = take_varint(rest)
        elif of == "fixed":
            values[name] = int.from_bytes(take_bytes(rest, 8), "little")
        elif of == "*int":
            packed = take_bytes(rest, take_varint(rest))
            numbers = iter(packed)
            values[name] += [take_varint(numbers) for byte in packed if byte < 0x80]
        elif of[0] == "*":
            values[name].append(decode(take_bytes(rest, take_varint(rest)), of[1:]))
        else:
            values[name] = decode(take_bytes(rest, take_varint(rest)), of)
    return SimpleNamespace(**values)


class Dictionary:
    """Notes which entries are used. It works on what decode() gives, and on the makers' bindings."""

    def __init__(self, tables: Any) -> None:
        self.tables = {name: getattr(tables, name + "_table") for name in TABLES}
        self.unused = {name: set(range(1, len(table))) for name, table in self.tables.items()}
        for name, table in self.tables.items():
            assert len(table) > 0, f"the {name} table has no entry 0"
            assert table[0] == decode(b"", TABLES[name]) or not table[0].ByteSize(), f"{name} 0 is not empty"
            assert len(set(map(str, table))) == len(table), f"the {name} table has an entry twice"

    def at(self, name: str, index: int) -> Any:
        assert 0 <= index < len(self.tables[name]), f"there is no {name} {index}"
        self.unused[name].discard(index)
        return self.tables[name][index]

    def attributes(self, indices: list[int]) -> dict[str, Any]:
        entries = [self.at("attribute", index) for index in indices]
        return as_map([(self.at("string", entry.key_strindex), entry.value) for entry in entries])

    def value_type(self, entry: Any) -> str:
        return f"{self.at('string', entry.type_strindex)}/{self.at('string', entry.unit_strindex)}"

    def frames(self, stack: int) -> Iterator[dict[str, Any]]:
        """From the outermost, with inlined calls."""
        for index in reversed(self.at("stack", stack).location_indices):
            location = self.at("location", index)
            mapping = self.at("mapping", location.mapping_index)
            assert location.mapping_index == 0 or mapping.memory_start <= location.address < mapping.memory_limit
            assert location.lines, "a location has no name"
            for line in reversed(location.lines):
                function = self.at("function", line.function_index)
                assert function.name_strindex != 0, "a function has no name"
                yield {"name": self.at("string", function.name_strindex),
                       "symbol": self.at("string", function.system_name_strindex),
                       "file": self.at("string", function.filename_strindex), "line": line.line,
                       "module": self.at("string", mapping.filename_strindex),
                       "offset": location.address - mapping.memory_start + mapping.file_offset,
                       **self.attributes(mapping.attribute_indices), **self.attributes(location.attribute_indices)}


def as_map(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    attributes = {key: value.string_value or value.int_value for key, value in pairs}
    assert len(attributes) == len(pairs) and "" not in attributes, "a key is empty, or given twice"
    return attributes


def samples_of(request: Any, may_have_unused: bool = False) -> list[dict[str, Any]]:
    dictionary = Dictionary(request.dictionary)
    samples = []
    for of_resource in request.resource_profiles:
        resource = as_map([(entry.key, entry.value) for entry in of_resource.resource.attributes])
        (of_scope,) = of_resource.scope_profiles
        assert of_scope.scope.name and of_scope.profiles, "a scope has no name, or no profile"
        for profile in of_scope.profiles:
            identities = {(sample.stack_index, *sample.attribute_indices) for sample in profile.samples}
            assert len(identities) == len(profile.samples) > 0, "a profile has no sample, or one twice"
            for sample in profile.samples:
                (value,) = sample.values
                dictionary.at("link", sample.link_index)
                samples.append({"resource": resource, "type": dictionary.value_type(profile.sample_type),
                                "period_type": dictionary.value_type(profile.period_type), "period": profile.period,
                                "time": profile.time_unix_nano, "duration": profile.duration_nano, "value": value,
                                "attributes": dictionary.attributes(sample.attribute_indices),
                                "frames": list(dictionary.frames(sample.stack_index))})
    assert may_have_unused or not any(dictionary.unused.values()), f"entries are unused: {dictionary.unused}"
    return samples


if __name__ == "__main__":
    requests = [decode(pathlib.Path(path).read_bytes()) for path in sys.argv[1:]]
    print(json.dumps([sample for request in requests for sample in samples_of(request)]))
