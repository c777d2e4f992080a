#include "audit/tables/sframe_from_dwarf.h"

#include <elf.h>

#include "audit/tables/dwarf_entries.h"
#include "support/failure.h"

namespace unspool::audit {
namespace {

void omit(flow::AddressRange code, const std::string& reason, const DwarfEntry& entry, SframeFromDwarf& result) {
  std::vector<Omission>& omissions = result.omissions;
  result.omitted_bytes += code.end - code.start;
  if (code.start != entry.start && !omissions.empty() && omissions.back().end == code.start &&
      omissions.back().reason == reason) {
    omissions.back().end = code.end;
  } else {
    omissions.push_back({code, reason});
  }
}

void convert_entry(const Machine& machine, const DwarfEntry& entry, SframeFromDwarf& result) {
  result.described_bytes += entry.end - entry.start;
  std::vector<RuleSpan> spans;
  const TableError error =
      entry.visit_rows([&](flow::AddressRange code, const Row& row) { append_rules(machine, code, row, spans); });
  if (error != TableError::none) {
    omit(entry, fmt::format("its DWARF entry is damaged: {}", describe(error)), entry, result);
    return;
  }
  auto run = spans.begin();
  for (auto span = spans.begin(); span != spans.end(); ++span) {
    const char* obstacle = result.table.obstacle(span->rule);
    if (obstacle == nullptr) continue;
    result.table.add({run, span}, entry.fde.cie);
    omit(*span, obstacle, entry, result);
    run = span + 1;
  }
  result.table.add({run, spans.end()}, entry.fde.cie);
}

}  // namespace

void require_sframe_abi(const binary::Binary& binary, const std::string& path) {
  if (binary.machine() == EM_RISCV) throw Failure("{} is for RISC-V, which no version of SFrame defines", path);
  binary.require_supported(path);
  const Machine machine = Machine::of(binary.machine());
  if (machine.sframe_abi == 0) throw Failure("{} is for {}, which no version of SFrame defines", path, machine.name);
}

SframeFromDwarf convert_to_sframe(binary::Binary& binary, const std::string& path, unsigned version) {
  require_sframe_abi(binary, path);
  const Machine machine = Machine::of(binary.machine());
  SframeFromDwarf result = {SframeEncoder(machine, version)};
  for (const DwarfEntry& entry : read_dwarf_entries(binary, path)) convert_entry(machine, entry, result);
  return result;
}

}  // namespace unspool::audit
