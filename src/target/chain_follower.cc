#include "target/chain_follower.h"

#include <optional>

#include "target/runtimes/go/stack_switches.h"
#include "target/snapshot_walk.h"
#include "unwind/caller_search.h"

namespace unspool::target {
namespace {

using Framing = ChainFollower::Framing;

template <class Arch>
bool saves_frame_record(const Row& row) {
  const Rule fp = row.rule(Arch::fp);
  return fp.kind == Rule::Kind::at_cfa &&
         row.rule(row.return_column) == Rule{Rule::Kind::at_cfa, 0, fp.operand + word_size<Arch>};
}

template <class Arch>
Framing framing_by_table(const Row& row, const Region& code, uint64_t pc) {
  if (row.is_outermost()) return Framing::outermost;
  if (row.signal_frame) return Framing::no_record;
  if (row.cfa.is_offset_from(Arch::fp) && saves_frame_record<Arch>(row)) return Framing::record;
  if constexpr (has_link_register<Arch>) {
    if (row.rule(row.return_column).kind == Rule::Kind::same_value) {
      // A record without a return address, for which some kernels list the link register instead.
      if (row.cfa.is_offset_from(Arch::fp)) return Framing::unknown;
      return row.return_column == Arch::return_column ? Framing::in_link_register : Framing::no_record;
    }
    // The CFA may stay on sp whether or not fp points to the saved pair, so only the prologue tells.
    Row by_prologue;
    FollowerSpace<Arch> space;
    if (saves_frame_record<Arch>(row) && row_from_prologue<Arch>(code, {.pc = pc}, 0, by_prologue, space) &&
        by_prologue.cfa.is_offset_from(Arch::fp)) {
      return Framing::record;
    }
    return has_just_saved_link<Arch>(code, pc) ? Framing::in_link_register : Framing::no_record;
  }
  // A realigned frame finds both its CFA and the saved fp through fp, and has a copy of its return address there.
  const Rule::Kind saved_fp = row.rule(Arch::fp).kind;
  const bool is_realigned = row.cfa.kind != CfaRule::Kind::register_offset &&
                            (saved_fp == Rule::Kind::at_expression || saved_fp == Rule::Kind::at_register);
  return is_realigned ? Framing::record : Framing::no_record;
}

// The way to a return shows whether a record is popped, but not whether fp points to it.
template <class Arch>
Framing framing_by_code(const CodeSite& site, const Frame& frame) {
  if (is_in_entry_stub<Arch>(site.instructions, site.program_entry, frame.instruction()) ||
      Arch::is_thread_root(site.instructions, frame.pc)) {
    return Framing::outermost;
  }
  Row row;
  if (follow_code<Arch>(site.instructions, frame, thorough_search, row) < Confidence::likely) return Framing::unknown;
  if (has_link_register<Arch> && !row.has_rule(Arch::return_column)) return Framing::in_link_register;
  return saves_frame_record<Arch>(row) ? Framing::unknown : Framing::no_record;
}

template <class Arch>
Framing framing_in_go(const go::Code& code, const binary::go::FrameLayout& layout) {
  const binary::go::Role role = role_of(code.function);
  if (role == binary::go::Role::outermost) return Framing::outermost;
  if (!layout.has_record)
    return has_link_register<Arch> && layout.size == 0 ? Framing::in_link_register : Framing::no_record;
  return role == binary::go::Role::interrupts ? Framing::record_of_interrupt : Framing::record;
}

template <class Arch>
Framing find_framing(RemoteCode& code, const Frame& frame) {
  const CodeSite site = code.locate(frame.instruction());
  if (site.instructions.empty()) return Framing::unknown;
  if (Arch::is_signal_return(site.instructions, frame.pc, frame.interrupted)) return Framing::signal_return;
  if (!frame.interrupted && Arch::is_fiber_exit(site.instructions, frame.pc)) return Framing::outermost;
  if (const std::optional<go::Code> go = go::Code::at(code.mapping_at(frame.instruction()), frame.instruction())) {
    if (const auto layout = go->layout(frame.pc, frame.interrupted)) return framing_in_go<Arch>(*go, *layout);
  }
  Row row;
  const bool has_row = code.find_row(frame.instruction(), row).error == TableError::none;
  return has_row ? framing_by_table<Arch>(row, site.instructions, frame.pc) : framing_by_code<Arch>(site, frame);
}

// The part of a frame-pointer chain that lies beyond the walker's frames, or nothing if the kernel went another way.
std::optional<std::span<const StackFrame>> rest_of_chain(std::span<const StackFrame> walked,
                                                         std::span<const StackFrame> chain) {
  if (chain.empty() || chain[0].address != walked[0].address) return std::nullopt;
  chain = chain.subspan(1);
  uint64_t record = walked[0].fp;  // the next that the kernel reads
  for (size_t i = 1; i < walked.size(); ++i) {
    const StackFrame& callee = walked[i - 1];
    const StackFrame& caller = walked[i];
    // On AArch64, Go keeps a record one word below sp.
    if (callee.fp != record || record + 8 < callee.sp || record > caller.sp || record == caller.fp) continue;
    if (chain.empty() || chain[0].address != caller.pc()) return std::nullopt;
    chain = chain.subspan(1);
    record = caller.fp;
  }
  return walked.back().fp == record ? std::optional(chain) : std::nullopt;
}

}  // namespace

void ChainFollower::follow(RemoteCode& code, const Snapshot& snapshot, StackSource source, const Stack& chain) {
  const std::optional<std::span<const StackFrame>> rest = rest_of_chain(frames_, chain.frames);

  Ending ending = Ending::unsupported;
  visit_walkable(machine_of(snapshot, code), [&]<class Arch>(Arch) {
    if (source == StackSource::leaf_only || !rest) {
      ending = rest ? Ending::not_recorded : stack_.ending;
      return;
    }
    if (source == StackSource::frame_pointers) {
      ending = follow_records<Arch>(code, *rest, snapshot.registers_as<Arch>().get_or_zero(Arch::return_column));
      return;
    }
    for (const StackFrame& frame : *rest) {
      const bool is_marked = source == StackSource::unwound && frame.method != Method::context;
      add(code, frame.address, is_marked ? frame.method : Method::chain);
    }
    if (source == StackSource::unwound) {
      ending = chain.ending;
      return;
    }
    ending = framing_of_last_frame<Arch>(code) == Framing::outermost ? Ending::complete : Ending::chain_ended;
  });
  stack_.ending = ending;
}

template <class Arch>
Ending ChainFollower::follow_records(RemoteCode& code, std::span<const StackFrame> chain, uint64_t link) {
  link = Arch::strip_return_address(link);
  if (frames_.size() == 1 && framing_of_last_frame<Arch>(code) == Framing::in_link_register &&
      is_return_address<Arch>(code, link)) {
    add(code, link - 1, Method::chain);
  }
  for (;; chain = chain.subspan(1)) {
    const Framing framing = framing_of_last_frame<Arch>(code);
    if (framing == Framing::outermost || (frames_.size() > 1 && go::ends_in_scheduler(frames_)))
      return Ending::complete;
    // The kernel's record for a signal holds the link register, which the interrupted code may have saved as well.
    if (has_link_register<Arch> && framing == Framing::signal_return && chain.size() >= 2 &&
        Arch::strip_return_address(chain[0].address) == Arch::strip_return_address(chain[1].address)) {
      chain = chain.subspan(1);
    }
    const uint64_t next = chain.empty() ? 0 : Arch::strip_return_address(chain[0].address);
    if (framing == Framing::record_of_interrupt && code.locate(next).executable) {
      add(code, next, Method::signal_frame);
      continue;
    }
    const bool goes_on = next != 0 && is_return_address<Arch>(code, next);
    const bool skips = framing != Framing::record && framing != Framing::unknown;
    if (const std::optional<uint64_t> skipped =
            skips && goes_on ? skipped_go_callers_.find(frames_, next) : std::nullopt) {
      add(code, *skipped - 1, Method::runtime);
      add(code, next - 1, Method::chain);
      continue;
    }
    if (skips && (goes_on || frames_.size() == 1)) frames_.push_back({.method = Method::missing});
    // Where there is a record, the kernel stops only at its limit on depth, or at a page that it cannot read.
    if (!goes_on) return framing == Framing::record && next == 0 ? Ending::stack_unreadable : Ending::chain_ended;
    add(code, next - 1, framing == Framing::record ? Method::chain : Method::frame_pointer);
  }
}

template <class Arch>
Framing ChainFollower::framing_of_last_frame(RemoteCode& code) {
  const StackFrame& frame = frames_.back();
  const Mapping* mapping = frame.mapping;
  if (mapping == nullptr || mapping->module == nullptr) return Framing::unknown;
  const bool interrupted = frame.is_interrupted();
  if (!mapping->module->binary) {
    // Another kernel's vDSO is seldom at hand. Little but a signal's handler returns into it.
    const bool ends_handler = has_link_register<Arch> && !interrupted && mapping->module->path == "[vdso]";
    return ends_handler ? Framing::signal_return : Framing::unknown;
  }
  const uint64_t key = mapping->module->key_base + mapping->offset_of(frame.address);
  const auto [entry, is_new] = framings_.try_emplace(2 * key + (interrupted ? 1 : 0));
  if (is_new) {
    entry->second = find_framing<Arch>(code, {.pc = frame.pc(), .interrupted = interrupted});
  }
  return entry->second;
}

void ChainFollower::add(RemoteCode& code, uint64_t address, Method method) {
  frames_.push_back({.address = address, .mapping = code.mapping_at(address), .method = method});
}

}  // namespace unspool::target
