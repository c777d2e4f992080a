#pragma once

#define DEFINE_MAP(name, map_type, Key, Value, entries) \
  struct {                                              \
    __uint(type, map_type);                             \
    __uint(max_entries, entries);                       \
    __type(key, Key);                                   \
    __type(value, Value);                               \
  } name SEC(".maps")
