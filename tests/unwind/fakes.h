#pragma once

// A made-up process for the walker: code, its rows and a stack, all in arrays.

#include <algorithm>
#include <memory>
#include <ostream>
#include <span>
#include <unordered_map>
#include <vector>

#include "harness/bytes.h"
#include "unwind/arch/x86_64/traits.h"
#include "unwind/array_sink.h"
#include "unwind/walker.h"

namespace unspool::test {

using X = X86_64;

// CFA = base + size, with the return address below it and the caller's fp `fp_depth` bytes below, if that is not 0.
inline Row row_from(uint8_t base, int32_t size, int32_t fp_depth = 0) {
  Row row;
  row.reset(X::rip);
  row.cfa = {CfaRule::Kind::register_offset, base, size, 0};
  row.set(X::rip, {Rule::Kind::at_cfa, 0, -8});
  if (fp_depth != 0) row.set(X::rbp, {Rule::Kind::at_cfa, 0, -fp_depth});
  return row;
}

inline Row outermost_row() {
  Row row = row_from(X::rsp, 8);
  row.set(X::rip, {Rule::Kind::undefined, 0, 0});
  return row;
}

// Equal parts lie side by side. The window is the part that was read last.
class FakeStack {
 public:
  static constexpr uint64_t base = 0x7000'0000;

  explicit FakeStack(uint64_t part_size, unsigned parts = 1) : bytes_(part_size * parts), part_size_(part_size) {}

  Region window() const { return region_of(bytes_, base).from(window_start_, part_size_); }

  bool read(uint64_t address, uint64_t& word) {
    if (!region_of(bytes_, base).read(address, word)) return false;
    window_start_ = address - (address - base) % part_size_;
    return true;
  }

  void write(uint64_t address, uint64_t word) { std::memcpy(&bytes_.at(address - base), &word, sizeof word); }

 private:
  Bytes bytes_;
  uint64_t part_size_;
  uint64_t window_start_ = base;
};

// Each function has 32 bytes. By default it is a call and then traps, so that following its code leads nowhere.
class FakeCode {
 public:
  static constexpr uint64_t base = 0x40'0000;

  struct Function {
    Row row;
    TableLookup lookup = {TableError::none};
    bool cacheable = true;
    bool unloadable = false;
  };

  // Returns the address after the call.
  uint64_t add(const Function& function) { return add(function, "e8 00000000") + 5; }

  // Returns the start.
  uint64_t add(const Function& function, const char* instructions) {
    const uint64_t start = base + 32 * functions_.size() + 1;
    functions_.push_back(function);
    bytes_ = bytes_ + hex("cc") + hex(instructions);
    bytes_.resize(32 * functions_.size(), 0xcc);
    return start;
  }

  Function& at(uint64_t address) { return functions_.at((address - base) / 32); }

  void forget_rules() {
    rules_.clear();
    predictions_->erase<X>(0, UINT64_MAX);
    was_unloaded = false;
  }

  void start_walk() { is_confirmed_ = false; }

  PackedRule cached(uint64_t pc, bool interrupted) {
    if (is_code(pc) && at(pc).unloadable) {
      if (was_unloaded) forget_rules();
      is_confirmed_ = true;
    }
    const auto found = rules_.find(2 * pc + (interrupted ? 1 : 0));
    return uses_cache && found != rules_.end() ? found->second : PackedRule{};
  }

  void cache(uint64_t pc, PackedRule rule) {
    if (!uses_cache || !at(pc).cacheable) return;
    if (at(pc).unloadable) rule.bits |= PackedRule::unloadable;
    rules_[2 * pc + ((rule.bits & PackedRule::interrupted) != 0 ? 1 : 0)] = rule;
  }

  bool predicts() const { return uses_cache && uses_predictions; }
  PredictionTable& predictions() const { return *predictions_; }
  AddressRange confirmed_returns() const { return {base, is_confirmed_ ? bytes_.size() : 0}; }

  CodeSite locate(uint64_t address) const {
    return is_code(address) ? CodeSite{true, region_of(bytes_, base)} : CodeSite{};
  }

  TableLookup find_row(uint64_t address, Row& row) {
    row = at(address).row;
    return at(address).lookup;
  }

  bool uses_cache = true;
  bool uses_predictions = true;
  bool was_unloaded = false;  // as after a dlclose, which shows only when an unloadable function is next asked for

 private:
  bool is_code(uint64_t address) const { return address - base < bytes_.size(); }

  Bytes bytes_;
  std::vector<Function> functions_;
  std::unordered_map<uint64_t, PackedRule> rules_;
  std::unique_ptr<PredictionTable> predictions_ = std::make_unique<PredictionTable>();
  bool is_confirmed_ = false;
};

struct WalkedFrame {
  uint64_t pc;
  uint64_t sp;
  Method method = Method::dwarf;

  bool operator==(const WalkedFrame&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const WalkedFrame& frame) {
    return out << std::hex << frame.pc << '@' << frame.sp << '/' << static_cast<int>(frame.method) << std::dec;
  }
};

struct Walk {
  std::vector<WalkedFrame> frames;
  Ending ending = Ending::complete;
};

inline Walk walk(Registers<X> registers, FakeStack& stack, FakeCode& code, uint64_t room) {
  struct Sink {
    WalkedFrame* frames;
    uint64_t capacity;
    uint64_t size = 0;

    uint64_t count() const { return size; }
    uint64_t room() const { return capacity - size; }
    void add(const Frame& frame) { frames[size++] = {frame.pc, frame.sp, frame.method}; }
  };
  Walk result = {std::vector<WalkedFrame>(room)};
  Sink sink = {result.frames.data(), room};
  code.start_walk();
  result.ending = Walker(registers, true, stack, code).walk(sink);
  result.frames.resize(sink.size);
  return result;
}

// As for backtrace(), which takes other loops.
inline std::vector<uint64_t> walk_addresses(Registers<X> registers, FakeStack& stack, FakeCode& code, uint64_t room) {
  std::vector<void*> addresses(room);
  ArraySink sink = {addresses.data(), addresses.data(), addresses.data() + room};
  code.start_walk();
  Walker(registers, true, stack, code).walk(sink);
  std::vector<uint64_t> result;
  for (void* address : std::span(addresses).first(sink.count())) result.push_back(reinterpret_cast<uint64_t>(address));
  return result;
}

}  // namespace unspool::test
