#pragma once

// Follows a function's control flow from its entry. Each instruction is walked once, in the state of the first path
// to reach it; its guide sees the other paths arrive.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "arch/instruction.h"
#include "base/cursor.h"
#include "elf/image.h"
#include "flow/filler.h"
#include "flow/frame_state.h"
#include "flow/state_rows.h"

namespace unspool::flow {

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
  RowVerdict verdict;      // for the guide: what it made of the last instruction
  uint32_t touched = ~0U;  // the registers that the last instruction wrote; all of them if it stored or jumped
  FrameState<Arch> state;
  std::array<uint64_t, 12> recent = {};  // instruction addresses, in a ring
  uint8_t newest = 0;
};

template <class T, class Arch>
concept Guide = requires(T guide, Path<Arch> path, const Instruction instruction, uint64_t address) {
  { guide.arrive(path) } -> std::same_as<bool>;  // whether to walk the instruction
  guide.walked(path, instruction);               // with the state from before it
  guide.undecodable(path);
  guide.unresolved_jump(path);
  { guide.can_be_case(address) } -> std::same_as<bool>;
  { guide.landing_pad(address) } -> std::same_as<std::optional<LandingPad>>;
};

template <class Arch, class GuideType>
class Explorer {
 public:
  Explorer(const ElfImage& image, GuideType& guide) : image_(image), guide_(guide) {}

  void explore(const Path<Arch>& start) {
    static_assert(Guide<GuideType, Arch>);
    push(start, start.address, start.edge);
    while (!queue_.empty()) {
      std::ranges::pop_heap(queue_, std::greater());
      const size_t index = std::get<2>(queue_.back());
      queue_.pop_back();
      Path<Arch> path = paths_[index];
      free_.push_back(index);
      while (guide_.arrive(path) && walk_instruction(path)) {
      }
    }
  }

 private:
  // True if the path goes straight on.
  bool walk_instruction(Path<Arch>& path) {
    if (!code_.contains(path.address)) code_ = image_.code_at(path.address);
    Instruction instruction;
    if (!Arch::decode(code_, path.address, instruction)) {
      guide_.undecodable(path);
      return false;
    }
    guide_.walked(path, instruction);
    path.newest = static_cast<uint8_t>((path.newest + 1) % path.recent.size());
    path.recent[path.newest] = path.address;
    path.state.execute(instruction, origins_);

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
        if (!follow_table(path)) guide_.unresolved_jump(path);
        return false;
      case Flow::ret:
      case Flow::jump_through_slot:
      case Flow::trap: return false;
    }
    if (instruction.flow == Flow::branch_unequal) path.state.assume_compared_equal();
    path.address += instruction.length;
    path.edge = Edge::next;
    path.touched = touched_by(instruction);
    return true;
  }

  static uint32_t touched_by(const Instruction& instruction) {
    uint32_t touched = instruction.clobbered | (instruction.flow == Flow::branch_unequal ? 1U << Arch::sp : 0);
    for (unsigned i = 0; i < instruction.operation_count; ++i) {
      const Operation& operation = instruction.operations[i];
      touched |= operation.kind == Operation::Kind::store ? ~0U : 1U << operation.reg;
    }
    return touched;
  }

  void follow_call(Path<Arch>& path, uint64_t next) {
    path.state.return_from_call(origins_);
    const std::optional<LandingPad> pad = guide_.landing_pad(path.address);
    // Padding after a call that never returns belongs to no path, and its row means nothing.
    push(path, skip_padding<Arch>(code_, next), Edge::after_call);
    if (!pad) return;
    path.state.pop_arguments(pad->arguments_size);
    push(path, pad->address, Edge::landing_pad);
  }

  bool follow_table(const Path<Arch>& path) {
    constexpr uint32_t max_cases = 1 << 16;
    decltype(path.recent) latest_first;
    for (size_t i = 0; i < latest_first.size(); ++i) {
      latest_first[i] = path.recent[(path.newest + latest_first.size() - i) % latest_first.size()];
    }
    const JumpTable table = Arch::find_jump_table(code_, latest_first, path.state.added_constant());
    if (table.count == 0 || table.count > max_cases) return false;
    std::vector<uint64_t> cases(table.count);
    Cursor entries(image_.bytes_from(table.address));
    for (uint64_t& target : cases) target = table.base + entries.signed_integer(table.entry_size);
    std::ranges::sort(cases);
    cases.erase(std::ranges::unique(cases).begin(), cases.end());
    if (!entries.ok() || !std::ranges::all_of(cases, [&](uint64_t target) { return guide_.can_be_case(target); }))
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
  GuideType& guide_;
  Region code_;
  Origins origins_;
  std::vector<Path<Arch>> paths_;
  std::vector<size_t> free_;
  std::vector<std::tuple<bool, uint64_t, size_t>> queue_;  // whether it may never be taken, its address, its path
};

}  // namespace unspool::flow
