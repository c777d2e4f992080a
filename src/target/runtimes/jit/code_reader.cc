#include "target/runtimes/jit/code_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "support/clock.h"
#include "target/live_memory.h"
#include "target/runtimes/jit/registered_code.h"

namespace unspool::target::jit {
namespace {

constexpr uint64_t chunk_size = 8 << 10;
constexpr size_t most_windows = 512;
constexpr size_t most_rules = 1 << 17;

std::vector<Registration> read_registrations(const AddressSpace& space, Memory& memory) {
  RegistryReader reader(memory);
  const Module* last = nullptr;
  for (const Mapping& mapping : space.mappings()) {
    Module* module = mapping.module.get();
    if (module == nullptr || !module->binary || std::exchange(last, module) == module) continue;
    if (!module->registries) module->registries = Registries::of(*module->binary);
    const std::optional<uint64_t> bias = mapping.load_bias();
    if (!bias) continue;
    if (module->registries->gdb_descriptor != 0) reader.read_gdb_list(module->registries->gdb_descriptor + *bias);
    std::array<uint8_t, 4096> buffer;
    StackReader variables(memory, {}, buffer);
    for (const uint64_t root : module->registries->libgcc_roots) {
      if (uint64_t word = 0; variables.read(root + *bias, word) && word != 0) reader.read_libgcc_root(word);
    }
  }
  return reader.take();
}

size_t hash_of(const std::vector<Registration>& registrations) {
  size_t hash = 0;
  for (const Registration& one : registrations) {
    const std::string_view table(reinterpret_cast<const char*>(one.eh_frame.data()), one.eh_frame.size());
    hash += std::hash<std::string_view>()(table) ^ one.eh_frame_address;
  }
  return hash;
}

}  // namespace

template <class Work>
void CodeReader::Poll::run_if_due(uint64_t sample_ns, Work work) {
  constexpr uint64_t times_as_long = 50;
  if (last_ns > sample_ns || now_ns() < next_ns) return;
  const uint64_t start_ns = now_ns();
  const uint64_t own_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
  work();
  last_ns = start_ns;
  next_ns = start_ns + times_as_long * (now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns);
}

void CodeReader::update(const AddressSpace& space) {
  if (std::exchange(is_up_to_date_, true)) return;
  if (windows_.size() > most_windows) {
    std::vector<uint64_t> times;
    times.reserve(windows_.size());
    for (const auto& [chunk, window] : windows_) times.push_back(window.read_ns);
    std::ranges::sort(times);
    forget_before(times[times.size() / 4] + 1);
  }
  if (rules_.size() > most_rules) rules_.clear();
  if (thread_ != 0) registry_poll_.run_if_due(sample_ns_, [&] { read_registries(space); });
  if (!jitdump_ && std::exchange(space_version_, space.version()) != space.version()) jitdump_ = space.jitdump();
  if (!jitdump_) return;
  if (thread_ != 0 || !jitdump_bytes_) jitdump_poll_.run_if_due(sample_ns_, [&] { load_jitdump(*jitdump_); });
  advance_jitdump(*jitdump_);
}

void CodeReader::read_registries(const AddressSpace& space) {
  LiveMemory live(thread_);
  Memory& memory = dumped_memory_ != nullptr ? *dumped_memory_ : live;
  const auto found = std::make_shared<const std::vector<Registration>>(read_registrations(space, memory));
  // Samples that are yet to come may be from before the process dropped its tables, or ended.
  empty_polls_ = found->empty() ? empty_polls_ + 1 : 0;
  if (empty_polls_ == 1 || (empty_polls_ > 1 && (registered_hash_ == 0 || has_ended(thread_)))) return;
  std::map<uint64_t, std::string> symbols;
  for (const Registration& one : *found) {
    for (const RegisteredName& name : one.names) {
      const auto last = last_symbols_.find(name.start);
      const bool is_known = last != last_symbols_.end() && last->second == name.symbol;
      if (!symbols.emplace(name.start, name.symbol).second || is_known || names_->size() > most_registrations) continue;
      names_->push_back({name.start, name.size, name.symbol, registry_poll_.last_ns, now_ns()});
      // From here on no address has a name, rather than an old one.
      if (names_->size() > most_registrations)
        names_->back() = {0, UINT64_MAX / 2, "[jit]", registry_poll_.last_ns, now_ns()};
    }
  }
  last_symbols_ = std::move(symbols);
  if (const size_t hash = hash_of(*found); std::exchange(registered_hash_, hash) == hash) return;
  registered_ = {};
  for (const Registration& one : *found)
    registered_.add_table({one.eh_frame.data(), one.eh_frame.size(), one.eh_frame_address}, found);
  rules_.clear();
}

void CodeReader::load_jitdump(const Module& module) {
  struct stat status = {};
  if (fstat(module.jitdump.get(), &status) != 0) return;
  if (jitdump_bytes_ && jitdump_bytes_->bytes().size == static_cast<uint64_t>(status.st_size)) return;
  std::shared_ptr<const FileBytes> bytes = FileBytes::load(Descriptor(dup(module.jitdump.get())));
  if (!bytes) return;
  jitdump_bytes_ = std::move(bytes);
  dumped_functions_ = parse_jitdump(jitdump_bytes_->bytes()).value_or(std::vector<GeneratedFunction>());
  dumped_count_ = 0;
  dumped_ = {};
}

// Without times, nothing says which function had an address that was used again.
void CodeReader::advance_jitdump(const Module& module) {
  for (; dumped_count_ < dumped_functions_.size(); ++dumped_count_) {
    const GeneratedFunction& function = dumped_functions_[dumped_count_];
    const bool has_time = module.is_on_samples_clock && function.latest_ns != UINT64_MAX;
    if (has_time && function.latest_ns - module.clock_offset_ns > sample_ns_) return;
    DescribedCode::Function described = {function.start, function.start + function.size, function.instructions,
                                         function.eh_frame};
    const FrameSection section = {function.eh_frame};
    if (Fde fde; FdeReader(section).next(fde)) described.fde = fde.offset;
    if (dumped_.add(described) && !has_time) dumped_.add({described.start, described.end});
    if (thread_ == 0 || described.fde) forget_rules(described.start, described.end);
  }
}

Region CodeReader::instructions_around(const AddressSpace& space, const Mapping& mapping, uint64_t address) {
  update(space);
  const uint64_t chunk = address / chunk_size * chunk_size;
  if (thread_ != 0) {
    Window& window = windows_[std::max(chunk, mapping.start)];
    if (window.read_ns <= sample_ns_) {
      window.read_ns = now_ns();
      const uint64_t start = std::max(mapping.start, chunk - std::min(chunk, chunk_size));
      std::vector<uint8_t> bytes(std::min(mapping.end, chunk + 2 * chunk_size) - start);
      bytes.resize(dumped_memory_ != nullptr ? dumped_memory_->read(start, bytes).size
                                             : read_memory(thread_, start, bytes));
      if (!bytes.empty() && (bytes != window.bytes || start != window.address)) {
        if (registry_poll_.last_ns <= sample_ns_ && start == window.address) forget_changed_tables(window, bytes);
        window = {std::move(bytes), start, window.read_ns};
        forget_rules(chunk, chunk + chunk_size);
      }
    }
    const Region bytes = {window.bytes.data(), window.bytes.size(), window.address};
    if (bytes.contains(address)) return bytes;
  }
  const DescribedCode::Function* function = dumped_.find(address);
  return function != nullptr ? function->instructions : Region();
}

TableLookup CodeReader::find_row(const AddressSpace& space, uint64_t address, Row& row) {
  update(space);
  const TableLookup registered = registered_.find_row(address, row);
  return registered.error != TableError::not_covered ? registered : dumped_.find_row(address, row);
}

PackedRule CodeReader::cached(const AddressSpace& space, const Mapping& mapping, uint64_t pc, bool interrupted) {
  instructions_around(space, mapping, interrupted ? pc : pc - 1);
  const auto found = rules_.find(2 * pc + (interrupted ? 1 : 0));
  return found != rules_.end() ? found->second : PackedRule{};
}

void CodeReader::cache(uint64_t pc, PackedRule rule) {
  rules_[2 * pc + ((rule.bits & PackedRule::interrupted) != 0 ? 1 : 0)] = rule;
}

// Until the next poll, which then restores those that are still registered.
void CodeReader::forget_changed_tables(const Window& old, const std::vector<uint8_t>& bytes) {
  for (size_t i = 0; registered_hash_ != 0 && i < std::min(bytes.size(), old.bytes.size()); ++i) {
    const DescribedCode::Function* function = bytes[i] != old.bytes[i] ? registered_.find(old.address + i) : nullptr;
    if (function == nullptr) continue;
    registered_.remove(function->start);
    registered_hash_ = 1;
  }
}

void CodeReader::forget_rules(uint64_t start, uint64_t end) {
  if (start < end && end < UINT64_MAX / 2) rules_.erase(rules_.lower_bound(2 * start + 1), rules_.upper_bound(2 * end));
}

void CodeReader::forget_before(uint64_t time_ns) {
  std::erase_if(windows_, [&](const auto& entry) { return entry.second.read_ns < time_ns; });
}

}  // namespace unspool::target::jit
