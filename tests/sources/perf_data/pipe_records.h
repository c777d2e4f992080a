#pragma once

// Pieces of a perf.data in pipe form, for what perf cannot be made to write.

#include <linux/perf_event.h>

#include <cstdint>
#include <string>

namespace unspool::test::piped {

template <class... Values>
std::string raw(const Values&... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

inline std::string record(uint32_t type, const std::string& body = "", uint16_t misc = PERF_RECORD_MISC_USER) {
  return raw(type, misc, static_cast<uint16_t>(8 + body.size())) + body;
}

inline std::string text(std::string name) { return name.append(8 - name.size() % 8, '\0'); }

constexpr uint32_t pid = 77;

inline std::string start(bool with_stacks = false) {
  perf_event_attr attribute = {.type = PERF_TYPE_SOFTWARE, .size = sizeof attribute};
  attribute.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  if (with_stacks) attribute.sample_type |= PERF_SAMPLE_STACK_USER;
  attribute.sample_id_all = 1;
  return "PERFILE2" + raw(uint64_t{16}) + record(64, raw(attribute));
}

inline std::string sample(uint64_t time, uint64_t pc = 0x1000, const std::string& more = "") {
  return record(PERF_RECORD_SAMPLE, raw(pc, pid, pid, time) + more);
}

inline std::string rename(uint64_t time, const std::string& name) {
  return record(PERF_RECORD_COMM, raw(pid, pid) + text(name) + raw(pid, pid, time));
}

inline std::string round() { return record(68); }

}  // namespace unspool::test::piped
