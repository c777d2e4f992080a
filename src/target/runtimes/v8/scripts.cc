#include "target/runtimes/v8/scripts.h"

#include <algorithm>
#include <string_view>

namespace unspool::target::v8 {
namespace {

constexpr uint64_t script_source = 8;
constexpr uint64_t script_name = 16;
constexpr uint64_t script_line_offset = 24;
constexpr uint64_t script_id = 64;

std::vector<uint32_t> find_line_starts(Heap& heap, uint64_t source) {
  constexpr uint32_t longest_source = 64 << 20;
  constexpr size_t most_lines = 4 << 20;
  std::vector<uint32_t> starts = {0};
  uint32_t position = 0;
  char16_t last = 0;
  const bool is_read = heap.read_string(source, longest_source, [&](std::span<const char16_t> units) {
    for (const char16_t unit : units) {
      ++position;
      if (unit == u'\n' && last == u'\r') {
        starts.back() = position;
      } else if ((unit == u'\n' || unit == u'\r' || unit == 0x2028 || unit == 0x2029) && starts.size() < most_lines) {
        starts.push_back(position);
      }
      last = unit;
    }
  });
  heap.count_kept(position / 4 + starts.size() * sizeof starts[0]);
  if (!is_read || position == longest_source || starts.size() == most_lines) return {};
  return starts;
}

}  // namespace

uint32_t Script::line_of(int64_t position) const {
  if (position < 0 || line_starts.empty()) return 0;
  const int64_t line = std::ranges::upper_bound(line_starts, position) - line_starts.begin() + line_offset;
  return static_cast<uint32_t>(std::max<int64_t>(line, 0));
}

std::shared_ptr<const Script> Scripts::at(uint64_t object) {
  if (!heap_.is(object, heap_.layout().types.script)) return nullptr;
  const int32_t id = small_integer(heap_.field(object, script_id));
  std::shared_ptr<const Script>& known = scripts_[{object, id}];
  if (known) return known;
  constexpr std::string_view scheme = "file://";
  std::string file = heap_.text(heap_.field(object, script_name)).value_or("");
  if (file.starts_with(scheme)) file.erase(0, scheme.size());
  heap_.count_kept(256);
  known = std::make_shared<Script>(Script{id, std::move(file), small_integer(heap_.field(object, script_line_offset)),
                                          find_line_starts(heap_, heap_.field(object, script_source))});
  return known;
}

}  // namespace unspool::target::v8
