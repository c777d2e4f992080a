#include "audit/check/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "support/json_writer.h"
#include "support/text.h"

namespace unspool::check {
namespace {

std::string function_text(const FunctionId& function) {
  return fmt::format("{:#x}..{:#x}{}{}", function.start, function.end, function.name.empty() ? "" : " ",
                     printable(function.name));
}

void print_mismatch(const Mismatch& mismatch, std::FILE* out) {
  fmt::print(out, "  mismatch in {}: {}\n", mismatch.function.table, function_text(mismatch.function));
  for (const WrongRow& row : mismatch.rows) {
    if (row.previous_address != 0) fmt::print(out, "      {:#x}  {}\n", row.previous_address, row.previous_instruction);
    fmt::print(out, "    > {:#x}  {}\n", row.address, row.instruction);
    fmt::print(out, "        the rule for {} is wrong\n        declared  {}\n        computed  {}\n", row.subject,
               row.declared, row.computed);
  }
}

template <class Item, class Describe>
void print_some(const std::vector<Item>& items, size_t most, std::FILE* out, Describe describe) {
  for (size_t i = 0; i < std::min(most, items.size()); ++i) fmt::print(out, "  {}\n", describe(items[i]));
  if (items.size() > most && most > 0)
    fmt::print(out, "  and {} more like these; --all lists them\n", items.size() - most);
}

// As text, because JSON's numbers cannot hold every address.
std::string hex(uint64_t address) { return fmt::format("{:#x}", address); }

void write_fields(JsonWriter& json, const FunctionId& function) {
  json.fields("name", function.name, "start", hex(function.start), "end", hex(function.end));
  if (*function.table != '\0') json.fields("table", function.table);
}

void write_fields(JsonWriter& json, const Mismatch& mismatch) {
  write_fields(json, mismatch.function);
  json.array("rows", mismatch.rows, [&](const WrongRow& row) {
    json.object("address", hex(row.address), "instruction", row.instruction, "subject", row.subject, "declared",
                row.declared, "computed", row.computed);
  });
}

void write_fields(JsonWriter& json, const Undecided& undecided) {
  write_fields(json, undecided.function);
  json.fields("address", hex(undecided.address), "reason", undecided.reason);
}

void write_file(JsonWriter& json, const FileFindings& file) {
  if (!file.error.empty()) return json.object("path", file.path, "error", file.error);
  const auto object_of = [&json](const auto& item) { return [&json, &item] { write_fields(json, item); }; };
  json.value([&] {
    json.fields("path", file.path, "agree", file.agreeing, "undecided", file.undecided.size(), "mismatch",
                file.mismatches.size());
    json.array("mismatches", file.mismatches, object_of);
    json.array("undecided_functions", file.undecided, object_of);
    json.array("uncovered", file.uncovered, object_of);
    json.array("overlaps", file.overlaps,
               [&](const Overlap& overlap) { json.tuple(object_of(overlap.first), object_of(overlap.second)); });
    json.array("damage", file.damage);
  });
}

}  // namespace

void Totals::add(const FileFindings& file) {
  files += file.error.empty() ? 1 : 0;
  agree += file.agreeing;
  undecided += file.undecided.size();
  mismatch += file.mismatches.size();
  faulty_entries += file.overlaps.size() + file.damage.size();
}

void print_findings(const FileFindings& file, size_t max_listed, std::FILE* out) {
  const auto size_of = [](const FunctionId& range) { return range.end - range.start; };
  std::vector<FunctionId> uncovered = file.uncovered;
  std::ranges::sort(uncovered, std::greater(), size_of);
  const uint64_t uncovered_size =
      std::transform_reduce(uncovered.begin(), uncovered.end(), uint64_t{0}, std::plus(), size_of);
  fmt::print(out, "{}: {} agree, {} mismatch, {} undecided; {} bytes of code have no table\n", printable(file.path),
             file.agreeing, file.mismatches.size(), file.undecided.size(), uncovered_size);

  for (const Mismatch& mismatch : file.mismatches) print_mismatch(mismatch, out);
  print_some(file.damage, SIZE_MAX, out, [](const std::string& sentence) { return sentence; });
  print_some(file.overlaps, SIZE_MAX, out, [](const Overlap& overlap) {
    return fmt::format("overlap in {}: {} and {}", overlap.first.table, function_text(overlap.first),
                       function_text(overlap.second));
  });
  print_some(file.undecided, max_listed, out, [](const Undecided& undecided) {
    return fmt::format("undecided in {}: {}: {} (at {:#x})", undecided.function.table,
                       function_text(undecided.function), undecided.reason, undecided.address);
  });
  print_some(uncovered, max_listed, out, [](const FunctionId& range) { return "no table: " + function_text(range); });
}

void print_totals(const Totals& totals, std::FILE* out) {
  fmt::print(out, "{} files: {} agree, {} mismatch, {} undecided\n", totals.files, totals.agree, totals.mismatch,
             totals.undecided);
}

void print_findings_json(std::span<const FileFindings> files, const Totals& totals, std::FILE* out) {
  JsonWriter json(out);
  json.value([&] {
    json.fields("agree", totals.agree, "undecided", totals.undecided, "mismatch", totals.mismatch);
    json.array("files", files, [&](const FileFindings& file) { write_file(json, file); });
  });
  fmt::print(out, "\n");
}

}  // namespace unspool::check
