#include "target/runtimes/v8/frame_shapes.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <string_view>
#include <utility>

#include "unwind/arch/x86_64/traits.h"

namespace unspool::target::v8 {
namespace {

using Kind = Operation::Kind;

bool has_operation(const Instruction& instruction, Kind kind, uint8_t reg, uint8_t base) {
  return std::ranges::any_of(instruction.effects(), [&](const Operation& operation) {
    return operation.kind == kind && operation.reg == reg && operation.base == base;
  });
}

// Nothing if it moves by a variable.
std::optional<int64_t> rise_of_sp(const Instruction& instruction) {
  if ((instruction.clobbered >> X86_64::sp & 1) != 0) return std::nullopt;
  int64_t rise = 0;
  for (const Operation& operation : instruction.effects()) {
    if (operation.reg != X86_64::sp || operation.kind >= Kind::store) continue;
    if (operation.kind != Kind::set || operation.base != X86_64::sp) return std::nullopt;
    rise += operation.offset;
  }
  return rise;
}

FrameShape after(const Instruction& instruction, FrameShape shape) {
  if (has_operation(instruction, Kind::set, X86_64::fp, X86_64::sp))
    return {static_cast<uint8_t>(std::min(shape.frames + 1, UINT8_MAX))};
  if (shape.frames > 0) {
    if (!has_operation(instruction, Kind::load, X86_64::fp, X86_64::sp) &&
        !has_operation(instruction, Kind::load, X86_64::fp, X86_64::fp)) {
      return shape;
    }
    // Before a tail call rbp is loaded alone, and sp follows.
    const bool is_popped = (instruction.written() >> X86_64::sp & 1) != 0;
    if (--shape.frames == 0 && !is_popped) shape.return_slot.reset();
    return shape;
  }

  const std::optional<int64_t> rise = rise_of_sp(instruction);
  for (const Operation& operation : instruction.effects()) {
    if (operation.base != X86_64::sp) continue;
    if (operation.kind == Kind::load && rise == 8 && shape.return_slot == 0 && shape.return_register == no_register)
      return {0, operation.reg, -8};
    if (operation.kind == Kind::store && rise == -8 && shape.return_register != no_register &&
        operation.reg == shape.return_register) {
      return {};
    }
  }
  const int64_t slot = rise && shape.return_slot ? *shape.return_slot - *rise : INT64_MAX;
  shape.return_slot = std::in_range<int16_t>(slot) ? std::optional(static_cast<int16_t>(slot)) : std::nullopt;
  // Code that drops its return address goes on for its caller's caller.
  if (shape.return_register == no_register && slot < 0) shape.return_slot.reset();
  return shape;
}

// The first path to reach an instruction decides its shape.
class Paths {
 public:
  explicit Paths(const Region& code) : code_(code), steps_(code.size) {}

  struct Step {
    FrameShape shape;
    uint8_t length = 0;  // 0 where no path has found an instruction
    bool is_indirect_jump = false;
  };

  const std::vector<Step>& steps() const { return steps_; }
  bool leaves_missing_frame() const { return leaves_missing_frame_; }

  // What follows a call comes last, since a call that never returns may precede any block.
  void follow(uint64_t start, FrameShape first) {
    std::deque<std::pair<uint64_t, FrameShape>> open = {{start, first}};
    Instruction instruction;
    while (!open.empty()) {
      const auto [offset, shape] = open.front();
      open.pop_front();
      if (offset >= steps_.size() || steps_[offset].length != 0) continue;
      if (!X86_64::decode(code_, code_.address + offset, instruction)) continue;
      const Flow flow = instruction.flow;
      steps_[offset] = {shape, instruction.length, flow == Flow::jump_table || flow == Flow::jump_indirect};
      leaves_missing_frame_ |= shape.frames == 0 && has_operation(instruction, Kind::set, X86_64::sp, X86_64::fp);
      const FrameShape next = after(instruction, shape);
      if (flow == Flow::jump || instruction.is_branch()) open.emplace_front(instruction.target - code_.address, next);
      if (instruction.falls_through()) open.emplace_front(offset + instruction.length, next);
      if (instruction.is_call()) open.emplace_back(offset + instruction.length, next);
    }
  }

 private:
  Region code_;
  std::vector<Step> steps_;
  bool leaves_missing_frame_ = false;
};

}  // namespace

// A block that no path reaches is a case of the last indirect jump. Without one, it is a handler of exceptions or an
// entry for on-stack replacement, and both have a frame.
FrameShapes::FrameShapes(const Region& code) {
  constexpr uint64_t largest = 4 << 20;
  const Region part = code.from(code.address, largest);
  Paths paths(part);
  paths.follow(0, {});
  inherits_frame_ = paths.leaves_missing_frame();
  if (inherits_frame_) {
    paths = Paths(part);
    paths.follow(0, in_frame);
  }
  FrameShape at_jump = in_frame;
  for (uint32_t offset = 0; offset < part.size;) {
    if (paths.steps()[offset].length == 0) paths.follow(offset, at_jump);
    const Paths::Step& step = paths.steps()[offset];
    if (step.is_indirect_jump) at_jump = step.shape;
    if (step.length != 0 && (changes_.empty() || changes_.back().shape != step.shape))
      changes_.push_back({offset, step.shape});
    offset += std::max<uint32_t>(step.length, 1);
  }
}

FrameShape FrameShapes::at(uint64_t offset) const {
  const auto next = std::ranges::upper_bound(changes_, offset, {}, &Change::offset);
  return next == changes_.begin() ? FrameShape() : std::prev(next)->shape;
}

bool is_interpreter_entry(const Region& code) {
  constexpr std::string_view dispatch = "\x4b\x8b\x0c\xd7\xff\xd1";  // mov (%r15,%r10,8),%rcx; call *%rcx
  return std::string_view(reinterpret_cast<const char*>(code.data), code.size).find(dispatch) != std::string_view::npos;
}

}  // namespace unspool::target::v8
