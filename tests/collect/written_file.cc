#include "collect/written_file.h"

#include <sys/mman.h>

#include <filesystem>
#include <stdexcept>

#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

constexpr uint32_t record_deferred_chain = 22;
constexpr uint32_t record_round = 68;

using test::operator+;

Bytes words(const Addresses& values) {
  Bytes bytes;
  for (const uint64_t value : values) bytes = std::move(bytes) + little_endian(value, 8);
  return bytes;
}

Bytes pair(uint32_t first, uint32_t second) { return little_endian(first, 4) + little_endian(second, 4); }
Bytes thread(Moment moment) { return pair(moment.pid, moment.tid); }
Bytes stamp(Moment moment) { return thread(moment) + words({moment.time}); }
Bytes padded(const std::string& text) { return bytes_of(text) + Bytes(8 - text.size() % 8); }

}  // namespace

ProgramCode::ProgramCode(std::string path, uint64_t base) : path_(std::move(path)), base_(base) {
  std::string function;
  for (const std::string& line : split(output_of({"objdump", "-d", "--no-show-raw-insn", path_}), '\n')) {
    if (line.ends_with(">:")) {
      const size_t name = line.find('<') + 1;
      function = line.substr(name, line.size() - name - 2);
    } else if (const size_t colon = line.find(":\t"); colon != std::string::npos) {
      instructions_.push_back({base + std::stoull(line, nullptr, 16), function, line.substr(colon + 2)});
    }
  }
}

size_t ProgramCode::find(const std::string& function, const std::string& containing) const {
  for (size_t i = 0; i < instructions_.size(); ++i) {
    if (instructions_[i].function == function && instructions_[i].text.find(containing) != std::string::npos) return i;
  }
  throw std::runtime_error(path_ + " has no '" + containing + "' in " + function);
}

uint64_t ProgramCode::entry(const std::string& function) const { return instruction(function, ""); }

uint64_t ProgramCode::instruction(const std::string& function, const std::string& containing) const {
  return instructions_[find(function, containing)].address;
}

ProgramCode::Call ProgramCode::call(const std::string& caller, const std::string& callee) const {
  const size_t index = find(caller, "<" + callee + ">");
  return {instructions_[index].address, entry(callee), instructions_.at(index + 1).address};
}

WrittenFile::WrittenFile(Stacks stacks) {
  attributes_.type = PERF_TYPE_HARDWARE;
  attributes_.size = sizeof attributes_;
  attributes_.config = PERF_COUNT_HW_CPU_CYCLES;
  attributes_.sample_period = 1000000;
  attributes_.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
  attributes_.mmap = attributes_.mmap2 = attributes_.comm = attributes_.task = attributes_.sample_id_all = 1;
  if (stacks == Stacks::branch_records) {
    attributes_.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attributes_.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                     PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES |
                                     PERF_SAMPLE_BRANCH_HW_INDEX;
  } else if (stacks == Stacks::deferred) {
    constexpr size_t flags_offset = 40;
    reinterpret_cast<uint8_t*>(&attributes_)[flags_offset + 4] |= 0xc0;  // bits 38 and 39
  }
}

void WrittenFile::add(uint32_t type, uint16_t misc, const Bytes& body) {
  records_ =
      std::move(records_) + little_endian(type, 4) + little_endian(misc, 2) + little_endian(8 + body.size(), 2) + body;
}

void WrittenFile::exec(Moment moment, const std::string& name) {
  add(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, thread(moment) + padded(name) + stamp(moment));
}

void WrittenFile::new_thread(Moment moment) {
  add(PERF_RECORD_FORK, 0,
      pair(moment.pid, moment.pid) + pair(moment.tid, moment.pid) + words({moment.time}) + stamp(moment));
}

void WrittenFile::map(Moment moment, const ProgramCode& program) {
  const Bytes place = words({program.base(), std::filesystem::file_size(program.path()), 0});
  const Bytes no_identity(24);
  add(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
      thread(moment) + place + no_identity + pair(PROT_READ | PROT_EXEC, MAP_PRIVATE) + padded(program.path()) +
          stamp(moment));
}

void WrittenFile::sample(Moment moment, uint64_t pc, const Addresses& chain,
                         const std::vector<ProgramCode::Call>& open_calls) {
  Bytes body = words({pc}) + stamp(moment) + words({chain.size()}) + words(chain);
  if ((attributes_.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0) {
    const uint64_t hardware_index = open_calls.size();
    body = std::move(body) + words({open_calls.size(), hardware_index});
    for (const ProgramCode::Call& call : open_calls) body = std::move(body) + words({call.from, call.to, 0});
  }
  add(PERF_RECORD_SAMPLE, pc >> 63 != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER, body);
}

void WrittenFile::deferred_chain(Moment moment, uint64_t cookie, const Addresses& chain) {
  add(record_deferred_chain, PERF_RECORD_MISC_USER, words({cookie, chain.size()}) + words(chain) + stamp(moment));
}

void WrittenFile::lost(Moment moment, uint64_t count) { add(PERF_RECORD_LOST, 0, words({0, count}) + stamp(moment)); }

void WrittenFile::end_round() { add(record_round, 0, {}); }

std::string WrittenFile::contents() const {
  constexpr uint64_t header_size = 104;
  const auto* attributes = reinterpret_cast<const uint8_t*>(&attributes_);
  const Bytes entry = Bytes(attributes, attributes + sizeof attributes_) + words({0, 0});  // with no ids
  const Bytes sections = words({header_size, entry.size(), header_size + entry.size(), records_.size(), 0, 0});
  const Bytes no_features(32);
  const Bytes file =
      bytes_of("PERFILE2") + words({header_size, entry.size()}) + sections + no_features + entry + records_;
  return {file.begin(), file.end()};
}

}  // namespace unspool::test
