// Adds a synthetic hour of one service to a ClickHouse store, for bench/fleet, and prints its sizes as JSON.
// Usage: fleet_load URL START SERVICE HOSTS SAMPLES_A_WINDOW WINDOWS_A_BATCH
//
// Stacks are drawn by rank from a power law with no end. Each is a commoner stack with its last few frames replaced by
// a walk through a random call graph. Real agents would each emit a stack; here only the first does, in each hour,
// which is what the server's merges leave.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <unordered_map>
#include <unordered_set>

#include "store/clickhouse/clickhouse.h"
#include "store/fleet/packed_stack.h"
#include "store/fleet/row_binary.h"
#include "support/gzip.h"

namespace unspool::store {
namespace {

constexpr uint32_t windows = 360;
constexpr uint32_t window_seconds = 10;
constexpr double zipf_exponent = 1.3;
constexpr uint64_t function_count = 5'000;
constexpr uint64_t module_count = 8;
constexpr uint64_t calls_a_function = 6;
constexpr uint64_t leaves_a_function = 16;
constexpr uint64_t function_size = 512;
constexpr size_t usual_depth = 30;
constexpr uint64_t most_frames_changed = 6;

// The finaliser of SplitMix64.
uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = (a * 0x9e3779b97f4a7c15) + b + 1;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

class Service {
 public:
  explicit Service(std::string name) : name_(std::move(name)) {}

  void add_modules(Rows& rows) const {
    for (uint64_t i = 0; i < module_count; ++i) {
      const uint64_t key = mix(seed_, i);
      rows.modules.push_back({key, 0, fmt::format("/srv/{}/part{}.so", name_, i), fmt::format("{:040x}", key)});
    }
  }

  void add_window(Rows& rows, uint32_t time, uint32_t number, uint32_t host, uint32_t samples) {
    std::map<uint64_t, uint32_t> counts;
    for (uint32_t i = 0; i < samples; ++i) ++counts[stack(random_rank(), time, rows)];
    SampleRow row = {.time = time,
                     .duration_ms = window_seconds * 1000,
                     .agent = mix(seed_ + 1, host),
                     .window = number,
                     .host = fmt::format("{}-{}", name_, host),
                     .executable = name_,
                     .cgroup = fmt::format("/system.slice/{}.service", name_),
                     .label_keys = {"service", "zone"},
                     .label_values = {name_, fmt::format("zone-{}", host % 3)},
                     .frequency_hz = 99};
    SampleRow& of_agent = rows.samples.emplace_back(row);
    of_agent.executable = of_agent.cgroup = "";
    for (const auto& [key, count] : counts) {
      row.stacks.push_back(key);
      row.counts.push_back(count);
    }
    rows.samples.push_back(std::move(row));
  }

  size_t distinct_stacks() const { return hour_emitted_.size(); }

 private:
  // An address is function * function_size + place.
  using Path = std::vector<uint64_t>;

  uint64_t random_rank() {
    const double rank = std::pow(1 - std::uniform_real_distribution<>()(random_), -1 / (zipf_exponent - 1));
    return static_cast<uint64_t>(std::min(rank, 1e18));
  }

  Path path_of(uint64_t rank) const {
    uint64_t state = mix(seed_, rank);
    const auto below = [&](uint64_t limit) { return (state = mix(state, 0)) % limit; };
    Path path = {0};
    size_t depth = usual_depth;
    if (rank > 1) {
      path = path_of(1 + below(std::max<uint64_t>(1, rank / 4)));
      const size_t kept = path.size() - std::min(path.size() - 1, below(most_frames_changed));
      path.resize(kept);
      depth = kept + below(most_frames_changed);
    }
    const auto move_to = [&](uint64_t place) { path.back() += place - (path.back() % function_size); };
    while (path.size() < depth) {
      move_to(5 * below(calls_a_function));
      path.push_back(mix(seed_, path.back()) % function_count * function_size);
    }
    move_to(100 + (3 * below(leaves_a_function)));
    return path;
  }

  uint64_t module_at(uint64_t address) const { return mix(seed_, address / function_size % module_count); }

  // Every other function has a call inlined in it.
  FrameRow frame_at(uint64_t address) const {
    FrameRow row = {module_at(address), address, final};
    const uint64_t function = address / function_size;
    for (uint64_t id = function; id <= function + (function % 2 * function_count); id += function_count) {
      const std::string file = fmt::format("src/{}/component_{}.cc", name_, id / 20);
      row.functions.push_back(fmt::format("{}::Component{}::handle_step_{}", name_, id / 20, id));
      row.symbols.push_back(fmt::format("_ZN{}Component{}handle_step_{}Ev", name_, id / 20, id));
      row.files.push_back(file);
      row.lines.push_back(static_cast<uint32_t>(10 + (address % function_size)));
      row.discriminators.push_back(0);
      row.declaration_files.push_back(file);
      row.declaration_lines.push_back(10);
    }
    return row;
  }

  uint64_t stack(uint64_t rank, uint32_t time, Rows& rows) {
    const auto [known, is_new] = key_of_rank_.try_emplace(rank);
    uint64_t& key = known->second;
    if (!is_new && hour_emitted_[key] == time / 3600) return key;
    const Path path = path_of(rank);
    key = seed_;
    for (const uint64_t address : path) key = mix(key, address);
    if (std::exchange(hour_emitted_[key], time / 3600) == time / 3600) return key;
    StackRow row = {time, name_, key, 0, {}, path, std::vector<uint8_t>(path.size())};
    for (const uint64_t address : path) {
      row.modules.push_back(module_at(address));
      if (emitted_frames_.insert(address).second) rows.frames.push_back(frame_at(address));
    }
    rows.stacks.push_back(std::move(row));
    return key;
  }

  std::string name_;
  uint64_t seed_ = std::hash<std::string>()(name_);
  std::mt19937_64 random_{seed_};
  std::unordered_map<uint64_t, uint64_t> key_of_rank_;
  std::unordered_map<uint64_t, uint32_t> hour_emitted_;
  std::unordered_set<uint64_t> emitted_frames_;
};

// As an agent sends them: frames have no names yet.
size_t bytes_on_the_wire(const Rows& rows) {
  std::vector<FrameRow> frames;
  frames.reserve(rows.frames.size());
  for (const FrameRow& frame : rows.frames) frames.push_back({frame.module, frame.offset});
  std::vector<PackedStack> stacks(rows.stacks.size());
  std::ranges::transform(rows.stacks, stacks.begin(), pack);
  return gzipped(encode(frames)).size() + gzipped(encode(stacks)).size() + gzipped(encode(rows.samples)).size();
}

void load(const std::vector<std::string>& arguments) {
  const auto number = [&](size_t index) { return static_cast<uint32_t>(std::stoul(arguments.at(index))); };
  const auto store = ClickHouse::open(arguments.at(0));
  const uint32_t start = number(1);
  Service service(arguments.at(2));
  const uint32_t hosts = number(3);
  const uint32_t samples = number(4);
  const uint32_t batch = std::max(number(5), 1U);

  Rows rows;
  size_t wire_bytes = 0;
  service.add_modules(rows);
  for (uint32_t window = 0; window < windows; ++window) {
    for (uint32_t host = 0; host < hosts; ++host)
      service.add_window(rows, start + (window * window_seconds), window, host, samples);
    if ((window + 1) % batch != 0 && window + 1 < windows) continue;
    if (hosts == 1) wire_bytes += bytes_on_the_wire(rows);
    store->add(std::exchange(rows, {}));
  }
  std::puts(fmt::format(R"({{"stacks": {}, "wire_bytes": {}}})", service.distinct_stacks(), wire_bytes).c_str());
}

}  // namespace
}  // namespace unspool::store

int main(int count, char** arguments) try {
  unspool::store::load({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fleet_load: %s\n", error.what());
  return 2;
}
