// The walker, on any registers, code, table and stack. The parts: the ELF machine, the addresses of the code, the table
// and the stack, and the registers; the code; its .eh_frame; the stack.

#include "unwind/walker.h"

#include <memory>

#include "input.h"
#include "unwind/arch/architectures.h"
#include "unwind/array_sink.h"
#include "unwind/bytes/cursor.h"
#include "unwind/rule_cache.h"
#include "unwind/tables/find_row.h"
#include "unwind/tables/frame_table.h"

namespace unspool::fuzz {
namespace {

struct Stack {
  Region bytes;

  Region window() const { return bytes; }
  bool read(uint64_t address, uint64_t& word) const { return bytes.read(address, word); }
};

struct Code {
  Region instructions;
  FrameTable table;
  std::unique_ptr<RuleCache> rules = std::make_unique<RuleCache>();
  std::unique_ptr<PredictionTable> predicted = std::make_unique<PredictionTable>();

  PackedRule cached(uint64_t pc, bool interrupted) const { return rules->find(pc, interrupted); }
  void cache(uint64_t pc, PackedRule rule) const { rules->insert(pc, rule); }
  static bool predicts() { return true; }
  PredictionTable& predictions() const { return *predicted; }
  static AddressRange confirmed_returns() { return {}; }

  CodeSite locate(uint64_t address) const {
    return instructions.contains(address) ? CodeSite{true, instructions, 0, instructions.address} : CodeSite{};
  }

  TableLookup find_row(uint64_t address, Row& row) const {
    Fde fde;
    const TableError error = table.find_fde(address, fde);
    return {error == TableError::none ? unspool::find_row(table.section, fde, address, row) : error};
  }
};

struct FrameCounter {
  uint64_t frames = 0;

  uint64_t count() const { return frames; }
  uint64_t room() const { return 48 - frames; }

  void add(const Frame& /*frame*/) {
    require(room() > 0, "a frame is added only while there is room");
    ++frames;
  }
};

// Random words would hardly ever point anywhere, so a byte before each says what kind it is.
template <class Arch>
uint64_t read_word(Cursor& cursor, const Region& code, uint64_t stack_address) {
  switch (cursor.u8() % 4) {
    case 0: return stack_address + 8 * uint64_t{cursor.u8()};
    case 1: return code.address + cursor.u16();
    case 2: return cursor.u64();
    default:
      uint64_t address = code.address + cursor.u16();
      for (int step = 0; step < 32 && !Arch::follows_call(code, address); ++step) ++address;
      return address;
  }
}

template <class Arch>
void walk(Cursor& settings, Input& input) {
  Code code = {input.next_part(settings.u64()), {{input.next_part(settings.u64())}}};
  IndexEntry index[64];
  code.table.build_index(index);

  const uint64_t stack_address = settings.u64();
  const auto word = [&](Cursor& cursor) { return read_word<Arch>(cursor, code.instructions, stack_address); };
  std::vector<uint64_t> words;
  for (Cursor cursor(input.next_part()); !cursor.at_end();) words.push_back(word(cursor));
  words.shrink_to_fit();
  Stack stack = {{reinterpret_cast<const uint8_t*>(words.data()), std::span(words).size_bytes(), stack_address}};

  const bool interrupted = settings.u8() != 0;
  Registers<Arch> start = {};
  start.set(Arch::pc, word(settings));
  start.set(Arch::sp, word(settings));
  start.set_vector_length(settings.u8());
  while (!settings.at_end()) {
    const unsigned number = settings.u8() % Arch::register_count;
    start.set(number, word(settings));
  }

  // The first walk fills the cache, the second makes predictions, and the others follow them.
  for (int round = 0; round < 3; ++round) {
    Registers<Arch> registers = start;
    FrameCounter frames;
    Walker(registers, interrupted, stack, code).walk(frames);
    require(frames.count() > 0, "a walk gives at least the frame that it starts in");
  }
  void* addresses[48];
  ArraySink sink = {addresses, addresses, std::end(addresses)};
  Walker(start, interrupted, stack, code).walk(sink);
}

}  // namespace

void fuzz(Input& input) {
  Cursor settings(input.next_part());
  visit_architecture(settings.u16(), [&]<class Arch>(Arch) { walk<Arch>(settings, input); });
}

}  // namespace unspool::fuzz
