#include "target/runtimes/hotspot/layout.h"

#include <fmt/core.h>

#include "target/runtimes/hotspot/reading.h"

namespace unspool::target::hotspot {
namespace {

// Remembers the first name that the tables lack.
struct Lookup {
  const VmStructs& structs;
  std::string missing;

  uint64_t operator()(std::string_view name) {
    const std::optional<uint64_t> value = structs.find(name);
    if (!value && missing.empty()) missing = name;
    return value.value_or(0);
  }
};

void find_blob_fields(Lookup& at, Layout& layout) {
  auto& blob = layout.blob;
  auto& nmethod = layout.nmethod;
  blob.name = at("CodeBlob::_name");
  blob.size = at("CodeBlob::_size");
  blob.frame_size = at("CodeBlob::_frame_size");
  blob.frame_complete = at("CodeBlob::_frame_complete_offset");
  nmethod.bytes = at("nmethod");
  nmethod.compile_id = at("nmethod::_compile_id");
  nmethod.stubs = at("nmethod::_stub_offset");
  nmethod.original_pc = at("nmethod::_orig_pc_offset");
  nmethod.descriptors = at("nmethod::_scopes_pcs_offset");
  if (layout.has_compact_blobs()) {
    blob.code_begin = at("CodeBlob::_code_offset");
    blob.code_end = at("CodeBlob::_data_offset");
    blob.mutable_data = at("CodeBlob::_mutable_data");
    blob.mutable_data_size = at("CodeBlob::_mutable_data_size");
    blob.relocation_size = at("CodeBlob::_relocation_size");
    nmethod.method = at("nmethod::_method");
    nmethod.deopt_handler = at("nmethod::_deopt_handler_offset");
    nmethod.deopt_mh_handler = at("nmethod::_deopt_mh_handler_offset");
    nmethod.scopes = at("nmethod::_scopes_data_offset");
    nmethod.immutable_data = at("nmethod::_immutable_data");
    nmethod.immutable_data_size = at("nmethod::_immutable_data_size");
  } else {
    blob.code_begin = at("CodeBlob::_code_begin");
    blob.code_end = at("CodeBlob::_code_end");
    nmethod.method = at("CompiledMethod::_method");
    nmethod.deopt_handler = at("CompiledMethod::_deopt_handler_begin");
    nmethod.deopt_mh_handler = at("CompiledMethod::_deopt_mh_handler_begin");
    nmethod.scopes = at("CompiledMethod::_scopes_data_begin");
    nmethod.metadata = at("nmethod::_metadata_offset");
    nmethod.dependencies = at("nmethod::_dependencies_offset");
  }
  layout.descriptor = {at("PcDesc"), at("PcDesc::_pc_offset"), at("PcDesc::_scope_decode_offset")};
}

void find_method_fields(Lookup& at, Layout& layout) {
  layout.method = {at("Method::_constMethod"), at("Method::_access_flags")};
  layout.const_method = {at("ConstMethod"),
                         at("ConstMethod::_constants"),
                         at("ConstMethod::_constMethod_size"),
                         at(layout.version >= 21 ? "ConstMethod::_flags._flags" : "ConstMethod::_flags"),
                         at("ConstMethod::_code_size"),
                         at("ConstMethod::_name_index")};
  layout.pool = {at("ConstantPool"), at("ConstantPool::_pool_holder"), at("ConstantPool::_length")};
  layout.klass = {at("Klass::_name"), at("InstanceKlass::_constants")};
  layout.source_file_index =
      at(layout.version == 11 ? "InstanceKlass::_source_file_name_index" : "ConstantPool::_source_file_name_index");
  layout.symbol = {at("Symbol::_length"), at("Symbol::_body")};
}

}  // namespace

std::variant<Layout, std::string> read_layout(const VmStructs& structs, Memory& memory) {
  Lookup at = {structs, ""};
  Layout layout;
  layout.version = field<uint32_t>(memory, at("Abstract_VM_Version::_vm_major_version"));
  if (layout.version != 11 && layout.version != 17 && layout.version != 21 && layout.version != 25)
    return fmt::format("this is HotSpot {}, and those of JDK 11, 17, 21 and 25 are supported", layout.version);

  layout.call_stub_return = field(memory, at(call_stub_return_name));
  layout.heap_list = field(memory, at("CodeCache::_heaps"));
  layout.interpreter_queue = at("AbstractInterpreter::_code");
  layout.counters = field(memory, at("PerfMemory::_start"));
  layout.array = {at(layout.version == 11 ? "GenericGrowableArray::_len" : "GrowableArrayBase::_len"),
                  at("GrowableArray<int>::_data")};
  layout.heap = {at("CodeHeap::_memory"), at("CodeHeap::_segmap"), at("CodeHeap::_log2_segment_size"),
                 at("VirtualSpace::_low_boundary"), at("VirtualSpace::_high_boundary")};
  layout.block = {at("HeapBlock"), at("HeapBlock::Header::_used")};
  layout.queue = {at("StubQueue::_stub_buffer"), at("StubQueue::_queue_end")};
  layout.codelet = {at("InterpreterCodelet::_size"), at("InterpreterCodelet::_description")};
  find_blob_fields(at, layout);
  find_method_fields(at, layout);
  if (!at.missing.empty()) return fmt::format("this HotSpot {} does not describe {}", layout.version, at.missing);
  return layout;
}

}  // namespace unspool::target::hotspot
