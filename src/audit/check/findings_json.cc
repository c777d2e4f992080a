#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "audit/check/findings_report.h"
#include "support/text.h"

namespace unspool::check {
namespace {

using Json = nlohmann::ordered_json;

// As text, because JSON's numbers cannot hold every address.
std::string hex(uint64_t address) { return fmt::format("{:#x}", address); }

Json function_json(const FunctionId& function) {
  Json json = {{"name", printable(function.name)}, {"start", hex(function.start)}, {"end", hex(function.end)}};
  if (*function.table != '\0') json["table"] = function.table;
  return json;
}

Json mismatch_json(const Mismatch& mismatch) {
  Json json = function_json(mismatch.function);
  for (const WrongRow& row : mismatch.rows) {
    json["rows"].push_back({{"address", hex(row.address)},
                            {"instruction", row.instruction},
                            {"subject", row.subject},
                            {"declared", row.declared},
                            {"computed", row.computed}});
  }
  return json;
}

Json undecided_json(const Undecided& undecided) {
  Json json = function_json(undecided.function);
  json.update({{"address", hex(undecided.address)}, {"reason", undecided.reason}});
  return json;
}

Json overlap_json(const Overlap& overlap) {
  return Json::array({function_json(overlap.first), function_json(overlap.second)});
}

template <class Item>
Json list_json(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json file_json(const FileFindings& file) {
  if (!file.error.empty()) return {{"path", printable(file.path)}, {"error", printable(file.error)}};
  return {{"path", printable(file.path)},
          {"agree", file.agreeing},
          {"undecided", file.undecided.size()},
          {"mismatch", file.mismatches.size()},
          {"mismatches", list_json(file.mismatches, mismatch_json)},
          {"undecided_functions", list_json(file.undecided, undecided_json)},
          {"uncovered", list_json(file.uncovered, function_json)},
          {"overlaps", list_json(file.overlaps, overlap_json)},
          {"damage", file.damage}};
}

}  // namespace

void print_findings_json(std::span<const FileFindings> files, const Totals& totals, std::FILE* out) {
  fmt::print(out, R"({{"agree":{},"undecided":{},"mismatch":{},"files":[)", totals.agree, totals.undecided,
             totals.mismatch);
  for (const FileFindings& file : files)
    fmt::print(out, "{}\n{}", &file == files.data() ? "" : ",", file_json(file).dump());
  fmt::print(out, "\n]}}\n");
}

}  // namespace unspool::check
