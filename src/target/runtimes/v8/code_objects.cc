#include "target/runtimes/v8/code_objects.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "support/clock.h"
#include "unwind/arch/x86_64/traits.h"
#include "unwind/bytes/cursor.h"

namespace unspool::target::v8 {
namespace {

Code::Kind kind_of(uint32_t flags, const Layout& layout) {
  constexpr uint32_t regexp = 3;
  const uint32_t kind = flags & 15;
  if (kind == layout.baseline_kind) return Code::Kind::baseline;
  if (kind == layout.baseline_kind + 1U) return Code::Kind::maglev;
  if (kind == layout.baseline_kind + 2U) return Code::Kind::turbofan;
  if (kind == regexp) return Code::Kind::regexp;
  return kind > regexp && kind < layout.baseline_kind ? Code::Kind::wasm_wrapper : Code::Kind::other;
}

// Nothing if the frame has no exact word on it.
std::optional<bool> agrees(const Code& code, const Evidence& evidence) {
  if (code.kind == Code::Kind::baseline) return code.bytecode_address == evidence.bytecode;
  if (!code.is_optimized() || evidence.shared == 0) return std::nullopt;
  return code.function && code.function->address == evidence.shared;
}

bool is_same_code(const Code& one, const Code& other) {
  return one.start == other.start && one.kind == other.kind && one.instructions.size() == other.instructions.size() &&
         one.positions == other.positions &&
         (!one.is_optimized() || (one.function && other.function && one.function->is_same_as(*other.function)));
}

}  // namespace

// Baseline code has its frame from its first call on, and leaves through a builtin. Optimized code lacks one only near
// its entry and after an epilogue, so most of it need not be decoded.
FrameShape Code::shape_at(uint64_t address) {
  constexpr uint64_t longest_prologue = 256;
  constexpr uint64_t longest_epilogue = 64;
  const uint64_t offset = address - start;
  if (kind == Code::Kind::baseline) {
    Instruction instruction;
    for (uint64_t at = start; at - start < longest_prologue && X86_64::decode(region(), at, instruction);) {
      at += instruction.length;
      if (address < at) return {};
      if (instruction.is_call()) break;
    }
    return in_frame;
  }
  if (is_optimized() && offset >= longest_prologue) {
    const std::string_view before(reinterpret_cast<const char*>(&instructions[offset - longest_epilogue]),
                                  longest_epilogue);
    if (offset >= first_exit || before.find("\x48\x8b\xe5\x5d") == std::string_view::npos) return in_frame;
  }
  if (!shapes) shapes.emplace(region());
  return shapes->at(offset);
}

bool Code::has_return_to(uint64_t address) const {
  return address - start >= first_exit || X86_64::follows_call(region(), address);
}

// The instructions of an object are aligned, and its map is at a fixed distance before them.
std::optional<uint64_t> CodeObjects::find_start(uint64_t address) {
  constexpr uint64_t largest_code = 4 << 20;
  constexpr uint64_t page_size = 4096;
  const Layout& layout = heap_.layout();
  std::array<uint8_t, page_size> buffer;
  Region page;
  const uint64_t last = address / code_alignment * code_alignment;
  for (uint64_t start = last; last - start < largest_code; start -= code_alignment) {
    const uint64_t header = start - layout.instructions_start;
    uint64_t map = 0;
    if (!page.contains(header)) page = heap_.memory().view(header / page_size * page_size, buffer);
    if (!page.read(header, map)) break;
    if (heap_.type_of_map(map) == layout.types.instructions) return start;
  }
  return std::nullopt;
}

// After the array of literals come three other words, the function, the inlined calls, and the offset of the exits.
void CodeObjects::read_inlining(uint64_t data, Code& code) {
  constexpr uint64_t weak_bit = 2;
  constexpr size_t most_calls = 4096;
  const Layout& layout = heap_.layout();
  const auto element = [&](int index) {
    return heap_.element(data, layout.types.deoptimization_data, layout.literals_index + index);
  };
  const uint64_t shared = element(4);  // from V8 13 in a wrapper
  code.function = functions_.at(heap_.is(shared, layout.types.shared_info) ? shared : heap_.field(shared, 8));
  if (!code.function) return;
  if (const int32_t first_exit = small_integer(element(6)); first_exit > 0) code.first_exit = first_exit;
  const std::vector<uint8_t> calls = heap_.byte_array(element(5));
  for (Cursor cursor({calls.data(), calls.size(), 0}); cursor.remaining() >= 16 && code.inlined.size() < most_calls;) {
    const SourcePosition site = SourcePosition::unpack(cursor.u64());
    const auto literal = static_cast<int32_t>(cursor.u64());  // negative where it calls itself
    code.inlined.push_back({literal < 0
                                ? code.function
                                : functions_.at(heap_.element(element(0), layout.types.literals, literal) & ~weak_bit),
                            site, literal});
  }
}

// Deoptimization drops the pointer to the data, which stays until it is collected. TurboFan has allocated it right
// after the table of positions. Gives 0 unless what is there describes exactly the exits of this code.
uint64_t CodeObjects::find_dropped_data(uint64_t positions, const Code& code) {
  constexpr uint64_t array_header_size = 16;
  constexpr uint64_t exit_size = 4;
  const Layout& layout = heap_.layout();
  const uint64_t data = positions + array_header_size + (code.positions.size() + 7) / 8 * 8;
  const auto number = [&](int index) {
    return heap_.element(data, layout.types.deoptimization_data, layout.literals_index + index) >> 32;
  };
  const auto is_exit = [&](uint64_t offset) { return code.region().matches(code.start + offset, "\x41\xff\x55"); };
  const uint64_t first = number(6);
  const uint64_t end = first + exit_size * (number(7) + number(8));
  const bool has_these_exits =
      end > first && is_exit(first) && is_exit(end - exit_size) && !is_exit(end) && !is_exit(first - exit_size);
  return has_these_exits ? data : 0;
}

// The array starts with the translations. After two counts, each exit has three words, with its translation second.
void CodeObjects::read_translations(uint64_t data, Code& code) {
  constexpr uint64_t array_length = 8;
  constexpr uint64_t array_data = 16;
  const Layout& layout = heap_.layout();
  code.translations = heap_.byte_array(heap_.element(data, layout.types.deoptimization_data, 0));
  const uint64_t first = layout.literals_index + 9;
  const uint64_t count = (heap_.field(data, array_length) >> 32) - first;
  const std::vector<uint8_t> exits = heap_.copy(data - 1 + array_data + 8 * first, 8 * count);
  for (Cursor cursor({exits.data(), exits.size(), 0}); cursor.remaining() >= 24; cursor.skip(8)) {
    cursor.skip(8);
    code.exit_translations.push_back(small_integer(cursor.u64()));
  }
}

// From V8 11 the instructions are an object of their own, which points to the rest. The safepoints follow them.
std::shared_ptr<Code> CodeObjects::read(uint64_t start, uint64_t address) {
  constexpr uint64_t instructions_code = 8;
  constexpr uint64_t code_instructions = 32;
  constexpr uint64_t bytecode_length = 8;
  const Layout& layout = heap_.layout();
  const uint64_t holder = start - layout.instructions_start + 1;
  const bool is_split = layout.types.code != layout.types.instructions;
  const uint64_t object = is_split ? heap_.field(holder, instructions_code) : holder;
  if (!heap_.is(object, layout.types.code) || (is_split && heap_.field(object, code_instructions) != holder))
    return nullptr;
  const auto size = heap_.field<uint32_t>(object, layout.code_size);
  if (address - start >= size) return nullptr;

  Code code = {start, heap_.field<Code::Header>(holder, 0), {now_ns()}};
  code.kind = kind_of(heap_.field<uint32_t>(object, layout.code_flags), layout);
  code.instructions = heap_.copy(start, size);
  if (code.instructions.empty()) return nullptr;
  code.positions = heap_.byte_array(heap_.field(object, layout.code_data + 8));
  const uint64_t data = heap_.field(object, layout.code_data);
  if (code.kind == Code::Kind::baseline) {
    code.bytecode_address = functions_.bytecode_in(data);
    code.bytecode = heap_.copy(code.bytecode_address - 1 + layout.bytecode_start,
                               small_integer(heap_.field(code.bytecode_address, bytecode_length)));
  } else if (code.is_optimized()) {
    read_inlining(data, code);
    if (!code.function && code.kind == Code::Kind::turbofan)
      read_inlining(find_dropped_data(heap_.field(object, layout.code_data + 8), code), code);
    code.safepoints = read_safepoints(heap_.copy(start + size, heap_.field<uint32_t>(object, layout.code_size + 4)),
                                      layout, code.kind == Code::Kind::maglev);
    if (code.kind == Code::Kind::maglev && code.function) read_translations(data, code);
  } else if (code.kind == Code::Kind::other && is_interpreter_entry(code.region())) {
    code.kind = Code::Kind::interpreter;
  }
  heap_.count_kept(2 * sizeof code);
  return std::make_shared<Code>(std::move(code));
}

// Freed code is soon overwritten, so a function's code that is new to us may be newer than the sample.
void CodeObjects::keep(const std::shared_ptr<Code>& code) {
  Validity& validity = code->validity;
  if (code->is_optimized() || code->kind == Code::Kind::baseline) validity.contested_ns = validity.read_ns;
  auto next = codes_.lower_bound(code->region().end());
  while (next != codes_.begin() && std::prev(next)->second->region().end() > code->start) {
    Code& last = *std::prev(next)->second;
    validity.contested_ns = is_same_code(last, *code) ? last.validity.contested_ns : validity.read_ns;
    last.validity = {};
    next = codes_.erase(std::prev(next));
  }
  codes_.emplace(code->start, code);
}

std::shared_ptr<Code> CodeObjects::read_around(uint64_t address) {
  const std::optional<uint64_t> start = find_start(address);
  return start ? read(*start, address) : nullptr;
}

std::shared_ptr<Code> CodeObjects::cached(uint64_t address) {
  const auto next = codes_.upper_bound(address);
  if (next == codes_.begin() || !std::prev(next)->second->region().contains(address)) return nullptr;
  const std::shared_ptr<Code>& code = std::prev(next)->second;
  if (heap_.sample_ns() <= code->validity.checked_ns) return code;
  if (code->validity.has_gone) {
    codes_.erase(std::prev(next));
    return nullptr;
  }
  code->validity.set_checked(heap_.field<Code::Header>(code->start - heap_.layout().instructions_start + 1, 0) ==
                             code->header);
  return code;
}

std::shared_ptr<Code> CodeObjects::at(uint64_t address) {
  if (std::shared_ptr<Code> known = cached(address)) {
    if (!known->validity.has_gone || heap_.has_ended()) return known;
  }
  std::shared_ptr<Code> found = read_around(address);
  if (found) keep(found);
  return found;
}

// The header of dead code may outlast the rest, or be that of its successor too.
bool CodeObjects::is_unchanged_at(const Code& code, uint64_t address) const {
  std::array<uint8_t, 32> buffer;
  const Region kept = code.region().from(address / buffer.size() * buffer.size(), buffer.size());
  const Region now = heap_.memory().read(kept.address, std::span(buffer).first(kept.size));
  return now.size == kept.size ? std::equal(kept.data, kept.data + kept.size, now.data) : heap_.has_ended();
}

bool CodeObjects::is_current(const Code& code, uint64_t address, const Evidence& evidence) const {
  const Validity& validity = code.validity;
  const uint64_t time_ns = heap_.sample_ns();
  if (const std::optional<bool> does_agree = agrees(code, evidence))
    return *does_agree && time_ns <= std::max(validity.checked_ns, validity.trusted_ns);
  return time_ns <= validity.checked_ns && time_ns > validity.contested_ns && !validity.has_gone &&
         is_unchanged_at(code, address);
}

// Code that has been checked and disagrees may point to objects that have moved since it was read.
std::shared_ptr<Code> CodeObjects::of_frame(uint64_t address, const Evidence& evidence) {
  std::shared_ptr<Code> code = cached(address);
  if (code && is_current(*code, address, evidence)) return code;
  if (!code || code->validity.read_ns < heap_.sample_ns()) {
    if (std::shared_ptr<Code> found = read_around(address); found && (found->function || !found->is_optimized())) {
      keep(found);
      code = std::move(found);
    }
  }
  if (!code || is_current(*code, address, evidence)) return code;
  if (agrees(*code, evidence).has_value()) {
    // The function may have moved between the tick and the reading of the code.
    const Function* copied = code->function ? functions_.at(evidence.shared).get() : nullptr;
    return copied != nullptr && copied->is_same_as(*code->function) ? code : nullptr;
  }
  if (code->function && heap_.field(evidence.closure, heap_.layout().closure_shared) == code->function->address)
    return code;
  return heap_.sample_ns() > code->validity.contested_ns && heap_.has_ended() ? code : nullptr;
}

}  // namespace unspool::target::v8
