#include "sources/perf_data/chain_rewriter.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

#include "sources/perf/unwound_chain.h"
#include "sources/perf_data/file_writer.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources::perf_data {
namespace {

constexpr auto kernel_marker = static_cast<uint64_t>(PERF_CONTEXT_KERNEL);
constexpr auto user_marker = static_cast<uint64_t>(PERF_CONTEXT_USER);

bool has_stack_bytes(const RecordLayout& layout) { return (layout.sample_type & PERF_SAMPLE_STACK_USER) != 0; }

bool is_unwound_here(const RecordLayout& layout) {
  return has_stack_bytes(layout) && (layout.sample_type & PERF_SAMPLE_REGS_USER) != 0 &&
         layout.user_chain == StackSource::copy;
}

// With its markers.
std::vector<uint64_t> part_before_user(const ParsedRecord& parsed) {
  std::vector<uint64_t> entries;
  if (parsed.call_chain.empty()) {
    entries = std::get<Sampled>(parsed.event.what).kernel_frames;
    if (!entries.empty()) entries.insert(entries.begin(), kernel_marker);
    return entries;
  }
  Cursor cursor(parsed.call_chain);
  for (cursor.u64(); !cursor.at_end();) {
    const uint64_t entry = cursor.u64();
    if (entry == user_marker || entry == context_user_deferred) break;
    entries.push_back(entry);
  }
  return entries;
}

// In at most `room` bytes, with its count in front.
std::string whole_chain(std::vector<uint64_t> entries, const target::Stack& user, size_t room) {
  std::span<const target::StackFrame> frames = user.frames;
  Ending ending = user.ending;
  const size_t most_entries = room / sizeof(uint64_t) - 1;
  const auto markers = [&] { return 1 + end_markers(ending); };
  if (!frames.empty() || ending != Ending::complete) {
    const auto size_of = [](const target::StackFrame& frame) { return 1 + method_markers(frame.method); };
    size_t size = entries.size();
    for (const target::StackFrame& frame : frames) size += size_of(frame);
    if (size + markers() > most_entries) ending = Ending::depth_limit;
    for (; !frames.empty() && size + markers() > most_entries; frames = frames.first(frames.size() - 1))
      size -= size_of(frames.back());
    entries.push_back(user_marker);
    for (const target::StackFrame& frame : frames) {
      entries.insert(entries.end(), method_markers(frame.method), user_marker);
      entries.push_back(frame.address);
    }
    entries.insert(entries.end(), markers() - 1, user_marker);
  }
  entries.resize(std::min(entries.size(), most_entries));
  entries.insert(entries.begin(), entries.size());
  return {reinterpret_cast<const char*>(entries.data()), std::span(entries).size_bytes()};
}

}  // namespace

void rewrite_attribute(std::span<char> attribute) {
  perf_event_attr known = {};
  const size_t size = std::min(attribute.size(), sizeof known);
  std::memcpy(&known, attribute.data(), size);
  const RecordLayout layout = RecordLayout::of(known, 0);
  if (has_stack_bytes(layout)) {
    known.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
    known.sample_regs_user = 0;
    known.sample_stack_user = 0;
  }
  if (is_unwound_here(layout)) {
    known.sample_type |= PERF_SAMPLE_CALLCHAIN;
    known.exclude_callchain_user = 0;
    known.sample_regs_user = unwound_mark;
  }
  std::memcpy(attribute.data(), &known, size);

  if (deferral_offset < attribute.size()) attribute[deferral_offset] &= static_cast<char>(~deferral_bits);
}

std::string rewrite_sample(const Region& record, const RecordLayout& layout, const target::Stack& user) {
  const std::string_view original(reinterpret_cast<const char*>(record.data), record.size);
  const ParsedRecord parsed = parse_record(record, layout);
  const auto* sample = std::get_if<Sampled>(&parsed.event.what);
  if (sample == nullptr) return {};

  // An absent field at the record's very end has no address.
  const auto offset_of = [&](const Region& field) {
    return field.data == nullptr ? record.size : static_cast<uint64_t>(field.data - record.data);
  };
  std::string result(original);
  if (has_stack_bytes(layout)) {
    const size_t start = offset_of(parsed.user_state);
    result = std::string(original.substr(0, start)).append(original.substr(start + parsed.user_state.size));
  }
  if (is_unwound_here(layout) || sample->chain_cookie != 0) {
    const size_t room = UINT16_MAX - (result.size() - parsed.call_chain.size);
    result.replace(offset_of(parsed.call_chain), parsed.call_chain.size,
                   whole_chain(part_before_user(parsed), user, room));
  }
  const auto size = static_cast<uint16_t>(result.size());
  result.replace(offsetof(perf_event_header, size), sizeof size, bytes_of(size));
  return result;
}

}  // namespace unspool::sources::perf_data
