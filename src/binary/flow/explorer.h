#pragma once

// Follows a function's control flow from its entry. Each instruction is walked once, in the state of the first path
// to reach it; its visitor sees the other paths arrive.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "binary/flow/code_shapes.h"
#include "binary/flow/state_rows.h"
#include "unwind/arch/instruction.h"
#include "unwind/arch/path_to_jump.h"
#include "unwind/bytes/cursor.h"
#include "unwind/elf/image.h"
#include "unwind/frame_state.h"

namespace unspool::flow {

// How many bytes an analysis may read. Functions can share code and tables, so that without this the work could grow
// with the square of their size. Threads may share one.
class WorkBudget {
 public:
  explicit WorkBudget(uint64_t input_size) : limit_(allowance + max_readings * input_size) {}

  void spend(uint64_t bytes) {
    if (spent_.fetch_add(bytes, std::memory_order_relaxed) + bytes > limit_) is_spent_ = true;
  }

  bool is_spent() const { return is_spent_.load(std::memory_order_relaxed); }

 private:
  static constexpr uint64_t allowance = 16 << 20;
  static constexpr uint64_t max_readings = 32;

  const uint64_t limit_;
  std::atomic<bool> is_spent_ = false;
  alignas(64) std::atomic<uint64_t> spent_ = 0;  // apart from the flag, which is read at every instruction
};

// How a path comes to an instruction. The later kinds may never be taken, so they are followed last.
enum class Edge : uint8_t { next, jump, table_case, landing_pad, after_call };

struct LandingPad {
  uint64_t address = 0;
  int32_t arguments_size = 0;  // that the runtime pops before it gets there
};

template <class Arch>
struct Path {
  uint64_t address = 0;
  Edge edge = Edge::jump;
  bool trusted = true;     // not if it starts at a guess
  RowVerdict verdict;      // for the visitor: what it made of the last instruction
  uint32_t touched = ~0U;  // the registers that the last instruction wrote; all of them if it stored or jumped
  FrameState<Arch> state;
  std::array<uint64_t, PathToJump::length> recent = {};      // instruction addresses, in a ring
  std::array<int32_t, PathToJump::length> overwritten = {};  // by each of them, as PathToJump has it
  uint8_t newest = 0;

  uint64_t previous() const { return recent[newest]; }  // the instruction that led here, or 0
};

// The optional part of a visitor. It must also have:
//   bool arrive(path)               whether to walk the instruction
//   void walked(path, instruction)  with the state from before it
//   bool can_be_case(address)       of a jump table
template <class Arch>
struct PathVisitor {
  void undecodable(const Path<Arch>& /*path*/) {}
  void unresolved_jump(const Path<Arch>& /*path*/) {}
  std::optional<LandingPad> landing_pad(uint64_t /*call*/) { return std::nullopt; }
};

template <class Arch, class Visitor>
class Explorer {
 public:
  // Paths end once `budget`, if given, is spent. It pays for what many of them can read again: padding and jump tables.
  Explorer(const ElfImage& image, Visitor& visitor, WorkBudget* budget = nullptr)
      : image_(image), visitor_(visitor), budget_(budget) {}

  void explore(const Path<Arch>& start) {
    push(start, start.address, start.edge);
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, std::greater());
      const size_t index = std::get<2>(queue_.back());
      queue_.pop_back();
      Path<Arch> path = paths_[index];
      free_.push_back(index);
      while (!is_spent() && visitor_.arrive(path) && walk_instruction(path)) {
      }
    }
  }

 private:
  bool is_spent() const { return budget_ != nullptr && budget_->is_spent(); }

  void spend(uint64_t bytes) {
    if (budget_ != nullptr && bytes != 0) budget_->spend(bytes);
  }

  // True if the path goes straight on.
  bool walk_instruction(Path<Arch>& path) {
    if (!code_.contains(path.address)) code_ = image_.code_at(path.address);
    Instruction instruction;
    if (!Arch::decode(code_, path.address, instruction)) {
      visitor_.undecodable(path);
      return false;
    }
    if (has_link_register<Arch> && instruction.flow == Flow::jump && !visitor_.can_be_case(instruction.target)) {
      instruction = moved_instruction<Arch>(code_, path.address, instruction).value_or(instruction);
    }
    visitor_.walked(path, instruction);
    path.newest = static_cast<uint8_t>((path.newest + 1) % path.recent.size());
    path.recent[path.newest] = path.address;
    const uint32_t written = instruction.written();
    path.overwritten[path.newest] = path.state.value(std::countr_zero(written)).constant_or_zero();
    path.state.execute(instruction);

    switch (instruction.flow) {
      case Flow::next:
      case Flow::system_call: break;
      case Flow::branch:
      case Flow::branch_unequal: push(path, instruction.target, Edge::jump); break;
      case Flow::jump: push(path, instruction.target, Edge::jump); return false;
      case Flow::call:
      case Flow::call_indirect: follow_call(path, path.address + instruction.length); return false;
      case Flow::jump_table:
      case Flow::jump_indirect:
        if (!follow_table(path)) visitor_.unresolved_jump(path);
        return false;
      case Flow::ret:
      case Flow::jump_through_slot:
      case Flow::trap: return false;
    }
    if (instruction.flow == Flow::branch_unequal) path.state.assume_compared_equal();
    path.address += instruction.length;
    path.edge = Edge::next;
    path.touched = written | touched_otherwise(instruction);
    return true;
  }

  static uint32_t touched_otherwise(const Instruction& instruction) {
    for (const Operation& operation : instruction.effects()) {
      if (operation.kind == Operation::Kind::store) return ~0U;
    }
    if (instruction.signing != Signing::none) return ~0U;
    return instruction.flow == Flow::branch_unequal ? 1U << Arch::sp : 0;
  }

  void follow_call(Path<Arch>& path, uint64_t next) {
    path.state.return_from_call();
    const std::optional<LandingPad> pad = visitor_.landing_pad(path.address);
    // Padding after a call that never returns belongs to no path, and its row means nothing.
    const uint64_t after_padding = skip_padding<Arch>(code_, next);
    spend(after_padding - next);
    push(path, after_padding, Edge::after_call);
    if (!pad) return;
    path.state.pop_arguments(pad->arguments_size);
    push(path, pad->address, Edge::landing_pad);
  }

  static PathToJump look_back(const Path<Arch>& path) {
    PathToJump back = {};
    for (size_t step = 0; step < PathToJump::length; ++step) {
      const size_t index = (path.newest + PathToJump::length - step) % PathToJump::length;
      back.addresses[step] = path.recent[index];
      back.overwritten[step] = path.overwritten[index];
    }
    for (unsigned reg = 0; reg < back.constants.size(); ++reg)
      back.constants[reg] = path.state.value(reg).constant_or_zero();
    return back;
  }

  bool follow_table(const Path<Arch>& path) {
    constexpr uint32_t max_cases = 1 << 16;
    const JumpTable table = Arch::find_jump_table(code_, look_back(path));
    if (table.count == 0 || table.count > max_cases) return false;
    spend(sizeof(uint64_t) * table.count);
    std::vector<uint64_t> cases(table.count);
    Cursor entries(image_.bytes_from(table.address));
    const uint64_t mask = table.is_signed ? UINT64_MAX : UINT64_MAX >> (64 - 8 * table.entry_size);
    for (uint64_t& target : cases)
      target = table.base + table.scale * (entries.signed_integer(table.entry_size) & mask);
    std::ranges::sort(cases);
    cases.erase(std::ranges::unique(cases).begin(), cases.end());
    if (!entries.ok() || !std::ranges::all_of(cases, [&](uint64_t target) { return visitor_.can_be_case(target); }))
      return false;
    for (const uint64_t target : cases) push(path, target, Edge::table_case);
    return true;
  }

  void push(const Path<Arch>& from, uint64_t address, Edge edge) {
    if (free_.empty()) {
      free_.push_back(paths_.size());
      paths_.emplace_back();
    }
    Path<Arch>& path = paths_[free_.back()] = from;
    path.address = address;
    path.edge = edge;
    path.touched = ~0U;
    queue_.emplace_back(edge == Edge::after_call, address, free_.back());
    std::ranges::push_heap(queue_, std::greater());
    free_.pop_back();
  }

  const ElfImage& image_;
  Visitor& visitor_;
  WorkBudget* budget_;
  Region code_;
  std::vector<Path<Arch>> paths_;
  std::vector<size_t> free_;
  std::vector<std::tuple<bool, uint64_t, size_t>> queue_;  // whether it may never be taken, its address, its path
};

}  // namespace unspool::flow
