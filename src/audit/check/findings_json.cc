#include <fmt/core.h>

#include "audit/check/findings_report.h"
#include "support/json_writer.h"

namespace unspool::check {
namespace {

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

void print_findings_json(std::span<const FileFindings> files, const Totals& totals, std::FILE* out) {
  JsonWriter json(out);
  json.value([&] {
    json.fields("agree", totals.agree, "undecided", totals.undecided, "mismatch", totals.mismatch);
    json.array("files", files, [&](const FileFindings& file) { write_file(json, file); });
  });
  fmt::print(out, "\n");
}

}  // namespace unspool::check
