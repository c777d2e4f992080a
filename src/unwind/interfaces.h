#pragma once

// What the walker is a template over: the memory and code of a process, and a sink for frames.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "unwind/bytes/region.h"
#include "unwind/frame.h"
#include "unwind/packed_rule.h"
#include "unwind/predictions.h"
#include "unwind/table_lookup.h"

namespace unspool {

// What is known about the code at an address.
struct CodeSite {
  bool executable = false;
  Region instructions;         // the whole segment, if it can be read
  uint64_t load_bias = 0;      // of its module
  uint64_t program_entry = 0;  // where the kernel starts its module, if it is a program
};

// The stack of the thread that is walked. window() is a part that can be read directly; read() may reach further and
// move the window there.
template <class T>
concept StackMemory = requires(T memory, uint64_t address, uint64_t word) {
  { memory.window() } -> std::convertible_to<Region>;
  { memory.read(address, word) } -> std::same_as<bool>;
};

// The code of the process that is walked. A return address is cached only once it has proved plausible, so a hit is
// that proof too.
template <class T>
concept CodeSource = requires(T code, uint64_t address, bool interrupted, PackedRule rule, Row row) {
  { code.cached(address, interrupted) } -> std::same_as<PackedRule>;
  code.cache(address, rule);
  { code.locate(address) } -> std::same_as<CodeSite>;
  { code.find_row(address, row) } -> std::same_as<TableLookup>;
};

struct AddressRange {
  uint64_t start = 0;
  uint64_t size = 0;

  bool contains(uint64_t address) const { return address - start < size; }
};

// A code source may also offer a PredictionTable, to be used while it predicts(). It must erase from the table
// whatever it erases from its cache. confirmed_returns() gives the return addresses whose unloadable rules are known to
// hold in this walk, which never include 0. About others, cached() finds out.
template <class T>
concept OffersPredictions = requires(T code) {
  { code.predicts() } -> std::same_as<bool>;
  { code.predictions() } -> std::same_as<PredictionTable&>;
  { code.confirmed_returns() } -> std::same_as<AddressRange>;
};

// Room for the state of follow_code().
template <class Arch>
struct FollowerSpace {
  alignas(8) std::byte bytes[Arch::register_count > 17 ? 672 : 448];
};

// The large parts of a CallerSearch.
template <class Arch>
struct SearchSpace {
  CodeSite site;  // of the frame
  Row table_row;  // of the frame
  Row other_row;  // derived from code, or of another address
  FollowerSpace<Arch> follower;
};

// A code source may also lend that space, to keep it off a small stack. It is the same each time, or null.
template <class T>
concept LendsSpace = requires(T code) { code.search_space(); };

// A code source that may allocate can also derive a row from its function's entry, for code that has no table and
// from which no return can be reached. It leaves `row` alone if it fails.
template <class T>
concept DerivesRows = requires(T code, uint64_t address, Row row) {
  { code.derive_row(address, row) } -> std::same_as<bool>;
};

// It may also know return addresses that a language's runtime plants, and that follow no call.
template <class T>
concept KnowsRuntimes = requires(T code, uint64_t address) {
  { code.is_planted_return(address) } -> std::same_as<bool>;
};

// It may also confine a walk to one source of rules, with no cross-check and no fallback.
template <class T>
concept MayRestrictSource = requires(T code) {
  { code.only_source() } -> std::same_as<std::optional<Method>>;
};

// Takes frames from the innermost on. add() is called only while there is room. It is cheap to copy.
template <class T>
concept FrameSink = requires(T sink, Frame frame) {
  sink.add(frame);
  { sink.room() } -> std::convertible_to<uint64_t>;
  { sink.count() } -> std::convertible_to<uint64_t>;
};

// A sink that only stores each pc in turn may let them be written directly, up to array_room(), and then be advanced.
template <class T>
concept FillsArray = requires(T sink, uint64_t count) {
  { sink.array_room() } -> std::same_as<uint64_t>;
  { sink.next_addresses() } -> std::same_as<void**>;
  sink.advance(count);
};

}  // namespace unspool
