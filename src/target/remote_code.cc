#include "target/remote_code.h"

#include "target/runtimes/go/code.h"

namespace unspool::target {

void RemoteCode::prefetch(uint64_t pc) {
  if (const Mapping* mapping = mapping_with_binary(pc)) {
    cache_.prefetch(key(*mapping, pc));
    __builtin_prefetch(mapping->module->binary->file().bytes().data + mapping->offset_of(pc));
  }
}

void RemoteCode::cache(uint64_t pc, PackedRule rule) {
  const bool interrupted = (rule.bits & PackedRule::interrupted) != 0;
  if (const Mapping* mapping = mapping_with_binary(interrupted ? pc : pc - 1)) cache_.insert(key(*mapping, pc), rule);
}

CodeSite RemoteCode::locate(uint64_t address) {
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
  const Mapping* mapping = mapping_with_binary(address);
  if (mapping == nullptr) return {};
  binary::Binary& binary = *mapping->module->binary;
  const std::optional<uint64_t> linked = binary.code_address(mapping->offset_of(address));
  return linked ? binary.find_row(*linked, row, tables_) : TableLookup{};
}

bool RemoteCode::derive_row(uint64_t address, Row& row) {
  const CodeSite site = locate(address);
  return !site.instructions.empty() && mapping_at(address)->module->binary->derive_row(address - site.load_bias, row);
}

bool RemoteCode::is_planted_return(uint64_t address) {
  const std::optional<go::Code> code = go::Code::at(mapping_at(address), address);
  return code && code->function.name == "runtime.goexit";
}

}  // namespace unspool::target
