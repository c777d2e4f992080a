#include "sources/perf_data/reading.h"

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace unspool::test {
namespace {

std::string checked(const Finished& finished) {
  if (finished.status != 0) throw std::runtime_error("the command failed: " + finished.err);
  return finished.out;
}

}  // namespace

uint64_t Report::samples() const {
  uint64_t sum = 0;
  for (const FoldedStack& stack : stacks) sum += stack.count;
  return sum;
}

uint64_t Report::samples_through(const std::string& frames) const {
  uint64_t sum = 0;
  for (const FoldedStack& stack : stacks) {
    if (stack.incomplete.empty() && !std::ranges::search(stack.frames, split(frames, ';')).empty()) sum += stack.count;
  }
  return sum;
}

Finished Home::shell(const std::string& script, const std::string& input) const {
  return run({"sh", "-c", "unset PERF_BUILDID_DIR; " + script, tool_path()},
             {.folder = path(), .environment = {"HOME=" + path()}, .input = input});
}

Report Home::report(const std::string& arguments, const std::string& input) const {
  Report report = {shell("\"$0\" report --format folded " + arguments, input)};
  report.stacks = parse_folded(report.out);
  return report;
}

uint64_t Home::json_count(const std::string& file, const std::string& field) const {
  return nlohmann::json::parse(checked(shell("\"$0\" report --format json '" + file + "'"))).at(field);
}

std::vector<EventSum> Home::events(const std::string& file) const {
  const auto overview = nlohmann::json::parse(checked(shell("\"$0\" report --format json '" + file + "'")));
  std::vector<EventSum> sums;
  for (const auto& event : overview.at("events"))
    sums.push_back({event.at("name"), event.at("samples"), event.at("weight")});
  return sums;
}

uint64_t Home::samples_of_all_events(const std::string& file) const {
  uint64_t samples = 0;
  for (const EventSum& event : events(file)) samples += event.samples;
  return samples;
}

void Home::record(const std::string& arguments) const { checked(shell(perf_record + arguments)); }

uint64_t Home::samples_by_perf(const std::string& file) const {
  return std::ranges::count(checked(shell("perf script --hide-call-graph -F tid -i " + file)), '\n');
}

std::string public_files_folder() {
  const char* chosen = secure_getenv("UNSPOOL_PERF_DATA");
  const std::string folder = chosen != nullptr ? chosen : source_path("../shared/perf-data");
  return std::filesystem::exists(folder + "/samples.tsv") ? folder : "";
}

}  // namespace unspool::test
