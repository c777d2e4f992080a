#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "target/memory.h"
#include "target/runtimes/hotspot/vm_structs.h"

namespace unspool::target::hotspot {

// Where a running virtual machine keeps what a walk needs. The members of each structure are offsets, named after
// HotSpot's fields; `bytes` is the structure's size.
struct Layout {
  unsigned version = 0;
  uint64_t call_stub_return = 0;   // the return address of each Java method that C++ has called
  uint64_t heap_list = 0;          // a GrowableArray of CodeHeaps
  uint64_t interpreter_queue = 0;  // the address of the pointer to it
  uint64_t counters = 0;           // the start of its performance counters

  // Then a blob has offsets in place of pointers, and its debug information is outside the code cache.
  bool has_compact_blobs() const { return version >= 25; }

  struct {
    uint64_t length, data;
  } array = {};
  struct {
    uint64_t memory, segment_map, log2_segment_size, low_boundary, high_boundary;
  } heap = {};
  struct {
    uint64_t bytes, used;
  } block = {};
  struct {
    uint64_t name, size, frame_size, frame_complete, code_begin, code_end;
    uint64_t mutable_data, mutable_data_size, relocation_size;  // if compact
  } blob = {};
  struct {
    uint64_t bytes, method, compile_id, stubs, deopt_handler, deopt_mh_handler, original_pc, scopes, descriptors;
    uint64_t metadata, dependencies;               // unless compact
    uint64_t immutable_data, immutable_data_size;  // if compact
  } nmethod = {};
  struct {
    uint64_t bytes, pc, scope;
  } descriptor = {};
  struct {
    uint64_t const_method, access_flags;
  } method = {};
  struct {
    uint64_t bytes, pool, words, flags, code_size, name_index;
  } const_method = {};
  struct {
    uint64_t bytes, holder, length;
  } pool = {};
  struct {
    uint64_t name, pool;
  } klass = {};
  uint64_t source_file_index = 0;  // in the class in JDK 11, and later in its pool
  struct {
    uint64_t length, body;
  } symbol = {};
  struct {
    uint64_t buffer, end;
  } queue = {};
  struct {
    uint64_t size, description;
  } codelet = {};
};

// The variable that stays 0 until the code cache is set up.
constexpr std::string_view call_stub_return_name = "StubRoutines::_call_stub_return_address";

// Or why this virtual machine is not supported.
std::variant<Layout, std::string> read_layout(const VmStructs& structs, Memory& memory);

}  // namespace unspool::target::hotspot
