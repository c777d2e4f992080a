#pragma once

// Where each version of CPython keeps what tick_frames.h reads. The samplers use it too, so it allocates nothing.

#include <cstdint>
#include <optional>

#include "target/runtimes/python/tick_frames.h"
#include "unwind/bytes/region.h"

namespace unspool::target::python {

constexpr unsigned oldest_minor = 8;
constexpr unsigned newest_minor = 14;
constexpr uint64_t debug_offsets_size = 1024;

// Before 3.11 no variable has the version, so it is told by the functions that each one added.
struct VersionSigns {
  uint64_t py_version = 0;  // the value of Py_Version, if there is one
  bool has_iter_send = false;
  bool has_frame_get_code = false;
  bool has_config_read = false;

  constexpr unsigned minor() const {
    if (py_version != 0) return py_version >> 24 == 3 ? py_version >> 16 & 0xff : 0;
    return has_iter_send ? 10 : (has_frame_get_code ? 9 : (has_config_read ? 8 : 7));
  }
};

// `interpreters` is an offset in _PyRuntime.
constexpr PythonLayout fixed_layout(unsigned minor) {
  const auto by_version = [&](__u16 to_3_9, __u16 in_3_10, __u16 in_3_11, __u16 in_3_12) {
    return minor < 10 ? to_3_9 : (minor == 10 ? in_3_10 : (minor == 11 ? in_3_11 : in_3_12));
  };
  return {.interpreters = by_version(32, 32, 40, 40),
          .minor = static_cast<__u16>(minor),
          .interpreter_next = 0,
          .interpreter_threads = by_version(8, 8, 16, 72),
          .thread_next = 8,
          .thread_id = by_version(176, 176, 152, 136),
          .thread_frame = by_version(24, 24, 56, 56),
          .frame_previous = by_version(24, 24, 48, 8),
          .frame_code = by_version(32, 32, 32, 0),
          .frame_instruction = by_version(104, 96, 56, 56),
          .frame_mark = by_version(72, 80, 68, 70),
          .code_first_line = by_version(40, 40, 72, 68),
          .code_file = by_version(104, 104, 112, 112),
          .code_shown_name = by_version(112, 112, 128, 128),
          .code_lines = by_version(120, 120, 136, 136),
          .code_bytecode = by_version(0, 0, 184, 192),
          .object_size = 16,
          .ascii_header = by_version(48, 48, 48, 40)};
}

// From 3.13, _PyRuntime starts with a table of offsets, whose own layout changes with each version.
inline std::optional<PythonLayout> described_layout(unsigned minor, const Region& table) {
  if (!table.matches(table.address, "xdebugpy") || table.size < debug_offsets_size) return std::nullopt;
  const auto entry = [&](uint64_t in_3_13, uint64_t in_3_14) {
    uint64_t value = 0;
    const uint64_t offset = minor == 13 ? in_3_13 : in_3_14;
    return static_cast<__u16>(offset != 0 && table.read(table.address + offset, value) ? value : 0);
  };
  return PythonLayout{.interpreters = entry(40, 40),
                      .minor = static_cast<__u16>(minor),
                      .is_free_threaded = entry(16, 16),
                      .interpreter_next = entry(64, 64),
                      .interpreter_threads = entry(72, 72),
                      .thread_next = entry(168, 192),
                      .thread_id = entry(192, 216),
                      .thread_frame = entry(184, 208),
                      .frame_previous = entry(232, 256),
                      .frame_code = entry(240, 264),
                      .frame_instruction = entry(248, 272),
                      .frame_mark = entry(264, 288),
                      .frame_bytecode_copy = entry(0, 304),
                      .code_bytecode_copies = entry(0, 392),
                      .code_first_line = entry(312, 352),
                      .code_file = entry(280, 320),
                      .code_shown_name = entry(296, 336),
                      .code_lines = entry(304, 344),
                      .code_bytecode = entry(344, 384),
                      .object_size = entry(552, 632),
                      .ascii_header = entry(560, 640)};
}

// `runtime` is the start of _PyRuntime, at its address. Its bytes are needed only from 3.13.
inline std::optional<PythonLayout> find_layout(unsigned minor, const Region& runtime) {
  if (minor < oldest_minor || minor > newest_minor) return std::nullopt;
  std::optional<PythonLayout> layout = minor < 13 ? fixed_layout(minor) : described_layout(minor, runtime);
  if (layout) layout->interpreters += runtime.address;
  return layout;
}

}  // namespace unspool::target::python
