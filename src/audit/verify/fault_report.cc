#include "audit/verify/fault_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "audit/check/row_text.h"
#include "binary/disassembly.h"

namespace unspool::verify {
namespace {

// The depth of the last frame that the unwinder got right: the step from there is the one that failed.
size_t failed_depth(const Answer& answer, const std::vector<StackFrame>& truth) {
  return std::max<size_t>(std::ranges::mismatch(answer.frames, truth).in2 - truth.begin(), 1) - 1;
}

FileAddress file_address_of(const Fault& fault, const StackFrame& frame) {
  return fault.space->file_address(frame.interrupted ? frame.pc : frame.pc - 1);
}

std::string instruction_text(const FileAddress& at) {
  const std::string text =
      at.module != nullptr ? binary::disassemble(at.binary().machine(), at.code(), at.address).text : "(in no file)";
  return fmt::format("{:#x}: {}", at.address, text);
}

std::string table_row_text(const FileAddress& at, binary::TablePreference tables) {
  Row row;
  const TableLookup lookup = at.module != nullptr ? at.binary().find_row(at.address, row, tables) : TableLookup{};
  if (lookup.error != TableError::none) return fmt::format("none: {}", describe(lookup.error));
  return fmt::format("{} ({})", check::row_text(at.binary().machine(), row), describe(lookup.method));
}

// Shows the innermost frames and those around `depth`.
template <class Text>
void print_frames(std::FILE* out, size_t count, size_t depth, Text text) {
  constexpr size_t context = 6;
  for (size_t i = 0; i < count; ++i) {
    const size_t next_shown = i > depth + context ? count : (i >= context && i + context < depth ? depth - context : i);
    if (next_shown == i) {
      fmt::print(out, "  {} {:>3} {}\n", i == depth + 1 ? '>' : ' ', i, text(i));
    } else {
      fmt::print(out, "        ... {} more\n", next_shown - i);
      i = next_shown - 1;
    }
  }
}

}  // namespace

void FaultCounts::add(Verdict verdict) {
  wrong += verdict == Verdict::wrong ? 1 : 0;
  cut += verdict == Verdict::cut ? 1 : 0;
  excused += verdict == Verdict::early || verdict == Verdict::torn ? 1 : 0;
  torn += verdict == Verdict::torn ? 1 : 0;
}

void FaultReport::add(const Fault& fault) {
  counts_.add(fault.verdict);
  if (fault.is_excused()) return;
  std::vector<StackFrame> truth = fault.truth.frames();
  const FileAddress at = file_address_of(fault, truth[failed_depth(fault.answer, truth)]);
  Group& group = groups_[code_.function_name(at)];
  if (group.addresses.empty() || (fault.verdict == Verdict::wrong && group.counts.wrong == 0)) {
    group.example = fault;
    group.true_frames = std::move(truth);
  }
  group.counts.add(fault.verdict);
  group.addresses.insert(at.address);
}

void FaultReport::print(std::FILE* out) {
  std::vector<const decltype(groups_)::value_type*> sorted;
  sorted.reserve(groups_.size());
  for (const auto& entry : groups_) sorted.push_back(&entry);
  std::ranges::sort(sorted, [](const auto* left, const auto* right) {
    return std::tie(right->second.counts.wrong, right->second.counts.cut, left->first) <
           std::tie(left->second.counts.wrong, left->second.counts.cut, right->first);
  });
  for (const auto* entry : sorted) {
    const auto& [name, group] = *entry;
    fmt::print(out, "{}: {} wrong, {} cut, at {} {} from {:#x} to {:#x}\n", name, group.counts.wrong, group.counts.cut,
               group.addresses.size(), group.addresses.size() == 1 ? "address" : "addresses", *group.addresses.begin(),
               *group.addresses.rbegin());
    print_example(out, group.example, group.true_frames);
    fmt::print(out, "\n");
  }
}

void FaultReport::print_example(std::FILE* out, const Fault& fault, const std::vector<StackFrame>& truth) {
  const Answer& answer = fault.answer;
  const size_t depth = failed_depth(answer, truth);
  fmt::print(out, "  instruction {}\n", instruction_text(file_address_of(fault, truth[0])));
  fmt::print(out, "  row of frame {}: {}\n", depth, table_row_text(file_address_of(fault, truth[depth]), tables_));
  fmt::print(out, "  true stack\n");
  print_frames(out, truth.size(), depth, [&](size_t i) { return frame_text(fault, truth[i]); });
  fmt::print(out, "  unwound stack ({})\n", describe(answer.ending));
  print_frames(out, answer.frames.size(), depth, [&](size_t i) {
    return fmt::format("{}, by {}", frame_text(fault, answer.frames[i]), describe(answer.methods[i]));
  });
}

std::string FaultReport::frame_text(const Fault& fault, const StackFrame& frame) {
  const FileAddress at = file_address_of(fault, frame);
  return fmt::format("{} at {:#x}, sp{:+}", code_.function_name(at), at.address + (frame.interrupted ? 0 : 1),
                     static_cast<int64_t>(frame.sp - fault.truth.innermost.sp));
}

}  // namespace unspool::verify
