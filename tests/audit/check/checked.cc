#include "audit/check/checked.h"

#include <fmt/core.h>

#include <cstdlib>
#include <sstream>

#include "audit/check/findings.h"
#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {

Built::Built(const std::string& source, const Words& flags, const std::string& compiler) {
  Words command = {compiler, source_path("tests/audit/check/programs/" + source), "-o", path_};
  if (source.ends_with(".S")) command.insert(command.end(), {"-shared", "-nostdlib"});
  command.insert(command.end(), flags.begin(), flags.end());
  output_of(command);
  for (const std::string& line : split(output_of({"nm", "--defined-only", path_}), '\n')) {
    const Words fields = split(line, ' ');
    labels_[addresses_[fields.at(2)] = std::stoull(fields[0], nullptr, 16)] = fields[2];
  }
}

std::string Built::label_at(uint64_t address) const {
  const auto& [start, label] = *std::prev(labels_.upper_bound(address));
  return start == address ? label : fmt::format("{}+{}", label, address - start);
}

Words Built::wrong_rows(const check::FileFindings& findings, const std::string& table) const {
  Words lines;
  for (const check::Mismatch& mismatch : findings.mismatches) {
    if (mismatch.function.table != table) continue;
    for (const check::WrongRow& row : mismatch.rows) {
      lines.push_back(fmt::format("{} {}: {} | {}", label_at(row.address), row.subject, row.declared, row.computed));
    }
  }
  return lines;
}

Words Built::undecided(const check::FileFindings& findings) const {
  Words lines;
  for (const auto& [function, address, reason] : findings.undecided) {
    lines.push_back(fmt::format("{} at {}: {}", function.name, label_at(address), reason));
  }
  return lines;
}

FileRange section_of(const std::string& file, const std::string& name) {
  const std::string table = output_of({"readelf", "-SW", file});
  std::istringstream fields(table.substr(table.find(" " + name + " ") + name.size() + 1));
  std::string type;
  FileRange range;
  fields >> type >> std::hex >> range.address >> range.offset >> range.size;
  return range;
}

std::string text_of(const check::FileFindings& findings) {
  char* buffer = nullptr;
  size_t size = 0;
  std::FILE* stream = open_memstream(&buffer, &size);
  check::print_findings(findings, 10, stream);
  std::fclose(stream);
  std::string text(buffer, std::min<size_t>(size, 4000));
  std::free(buffer);
  return text;
}

}  // namespace unspool::test
