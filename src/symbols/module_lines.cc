#include "symbols/module_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/failure.h"
#include "symbols/go_locations.h"

namespace unspool::symbols {
namespace {

bool find_dwarf_lines(const ModuleFiles& files, std::span<SourceQuery> queries, profile::Builder& builder,
                      binary::FileFinder& finder, SourceChecksums* checksums) {
  if (files.dwarf_file == nullptr || !files.dwarf_file->has_dwarf()) return false;
  std::string fault;
  try {
    const binary::DebugInfo info(*files.dwarf_file, builder.profile().modules[files.module].path, files.binary, finder);
    fault = find_source_locations(info, files.module, queries, builder, checksums);
  } catch (const Failure& failure) {
    fault = failure.what();
  }
  if (!fault.empty()) {
    finder.warn(
        fmt::format("Lines and inlined calls may be missing, as not all of the debug data in {} can be read: {}.",
                    files.dwarf_file->location().path, fault));
  }
  return fault.empty();
}

}  // namespace

bool find_lines(const ModuleFiles& files, std::span<SourceQuery> queries, profile::Builder& builder,
                binary::FileFinder& finder, SourceChecksums* checksums) {
  const binary::go::Pclntab* go_table = files.binary != nullptr ? files.binary->go_table() : nullptr;
  const bool is_all_go = go_table != nullptr && std::ranges::all_of(queries, [&](const SourceQuery& query) {
                           return go_table->find(query.address).has_value();
                         });
  const bool has_lines = is_all_go || find_dwarf_lines(files, queries, builder, finder, checksums);
  if (go_table != nullptr) find_go_locations(*go_table, files.module, queries, builder);
  return has_lines;
}

}  // namespace unspool::symbols
