#include "target/remote_code.h"

#include "target/runtimes/go/code.h"
#include "target/runtimes/jit/code_reader.h"
#include "target/runtimes/jit/frame_records.h"
#include "target/runtimes/process_runtimes.h"
#include "unwind/arch/architectures.h"

namespace unspool::target {

Runtime* RemoteCode::owner_of(uint64_t address) const {
  return runtimes_ != nullptr ? runtimes_->owner_of(address) : nullptr;
}

jit::CodeReader* RemoteCode::generated_code_at(uint64_t address) {
  const Mapping* mapping = mapping_at(address);
  return mapping != nullptr && mapping->module == nullptr ? space_.generated_code.get() : nullptr;
}

PackedRule RemoteCode::cached_in_generated_code(uint64_t pc, bool interrupted) {
  jit::CodeReader* generated = generated_code_at(interrupted ? pc : pc - 1);
  return generated != nullptr ? generated->cached(space_, *last_, pc, interrupted) : PackedRule{};
}

PackedRule RemoteCode::cached_elsewhere(uint64_t pc, bool interrupted) {
  const uint64_t address = interrupted ? pc : pc - 1;
  if (owner_of(address) != nullptr) return {};
  const Mapping* mapping = mapping_with_binary(address);
  if (mapping == nullptr) return cached_in_generated_code(pc, interrupted);
  if (runtimes_ == nullptr) {
    const uint64_t in_file = mapping->module->binary->file().bytes().size - mapping->offset_of(mapping->start);
    keyed_ = {mapping->start, std::min(mapping->end - mapping->start, in_file), key(*mapping, pc) - pc};
  }
  return cache_.find(key(*mapping, pc), interrupted);
}

void RemoteCode::prefetch(uint64_t pc) {
  const Mapping* mapping = mapping_with_binary(pc);
  if (mapping == nullptr || cache_.find(key(*mapping, pc), true).exists()) return;
  const binary::Binary& binary = *mapping->module->binary;
  __builtin_prefetch(binary.file().bytes().data + mapping->offset_of(pc));
  if (const std::optional<uint64_t> linked = binary.code_address(mapping->offset_of(pc))) binary.prefetch_fde(*linked);
}

void RemoteCode::cache(uint64_t pc, PackedRule rule) {
  const bool interrupted = (rule.bits & PackedRule::interrupted) != 0;
  const uint64_t address = interrupted ? pc : pc - 1;
  if (owner_of(address) != nullptr) return;
  if (const Mapping* mapping = mapping_with_binary(address)) cache_.insert(key(*mapping, pc), rule);
  if (jit::CodeReader* generated = generated_code_at(address)) generated->cache(pc, rule);
}

CodeSite RemoteCode::locate(uint64_t address) {
  if (owner_of(address) != nullptr) return {.executable = true};
  if (jit::CodeReader* generated = generated_code_at(address))
    return {true, generated->instructions_around(space_, *last_, address)};
  const Mapping* mapping = mapping_with_binary(address);
  if (mapping == nullptr) {
    mapping = mapping_at(address);  // if it has a binary, the address is past the end of that
    return {.executable = mapping != nullptr && (mapping->module == nullptr || !mapping->module->binary)};
  }
  const binary::Binary& binary = *mapping->module->binary;
  const std::optional<uint64_t> linked = binary.code_address(mapping->offset_of(address));
  if (!linked) return {};  // data that shares a page with code
  const uint64_t bias = address - *linked;
  const Region code = binary.image().code_at(*linked);
  return {true, code.moved_to(code.address + bias), bias,
          binary.program_entry() != 0 ? binary.program_entry() + bias : 0};
}

TableLookup RemoteCode::find_row(uint64_t address, Row& row) {
  if (owner_of(address) != nullptr) return {TableError::left_to_runtime};
  if (jit::CodeReader* generated = generated_code_at(address)) return generated->find_row(space_, address, row);
  const Mapping* mapping = mapping_with_binary(address);
  if (mapping == nullptr) return {};
  binary::Binary& binary = *mapping->module->binary;
  const std::optional<uint64_t> linked = binary.code_address(mapping->offset_of(address));
  return linked ? binary.find_row(*linked, row, tables_) : TableLookup{};
}

bool RemoteCode::derive_row(uint64_t address, Row& row) {
  const CodeSite site = locate(address);
  if (mapping_with_binary(address) == nullptr)
    return HostArch::elf_machine == EM_X86_64 && jit::find_row_in_prologue(site.instructions, address, row);
  return !site.instructions.empty() && mapping_at(address)->module->binary->derive_row(address - site.load_bias, row);
}

// JIT compilers redirect returns into code that they have given up. A 32-bit signal trampoline is known by its row.
bool RemoteCode::is_planted_return(uint64_t address) {
  if (generated_code_at(address) != nullptr) return true;
  if (Row row; address >> 32 == 0 && find_row(address - 1, row).error == TableError::none && row.signal_frame)
    return true;
  const std::optional<go::Code> code = go::Code::at(mapping_at(address), address);
  return code && code->function.name == "runtime.goexit";
}

}  // namespace unspool::target
