#include "target/runtimes/managed_frame.h"

#include <string_view>
#include <utility>

namespace unspool::target {
namespace {

// FNV-1a.
struct Hash {
  uint64_t value = 0xcbf29ce484222325;

  void add(uint64_t word) { value = (value ^ word) * 0x100000001b3; }

  void add(std::string_view text) {
    add(text.size());
    for (const char byte : text) add(static_cast<uint8_t>(byte));
  }
};

}  // namespace

const ManagedFrame* ManagedFrames::function(std::vector<ManagedCall> calls, std::string note) {
  return keep({language_, ManagedFrame::Kind::function, std::move(calls), std::move(note)});
}

const ManagedFrame* ManagedFrames::stub(std::string name) {
  return keep({language_, ManagedFrame::Kind::stub, {{std::move(name)}}});
}

const ManagedFrame* ManagedFrames::unread(std::string reason) {
  return keep({language_, ManagedFrame::Kind::unread, {}, std::move(reason)});
}

const ManagedFrame* ManagedFrames::keep(ManagedFrame frame) {
  constexpr uint64_t most_bytes = 256 << 20;
  Hash hash;
  hash.add(static_cast<uint64_t>(frame.language) << 8 | static_cast<uint64_t>(frame.kind));
  uint64_t bytes = sizeof frame;
  for (const ManagedCall& call : frame.calls) {
    hash.add(call.function);
    hash.add(call.file);
    hash.add(call.first_line);
    hash.add(call.line);
    bytes += sizeof call + call.function.size() + call.file.size();
  }
  frame.key = hash.value >> 2 | uint64_t{1} << 62;  // no address, and positive in SQL
  hash.add(frame.note);
  if (const auto known = frames_.find(hash.value); known != frames_.end()) return &known->second;
  if (bytes_ > most_bytes && !frame.calls.empty()) return unread("the process has too many functions");
  bytes_ += bytes;
  return &frames_.emplace(hash.value, std::move(frame)).first->second;
}

}  // namespace unspool::target
