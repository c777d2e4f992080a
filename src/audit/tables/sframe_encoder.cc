#include "audit/tables/sframe_encoder.h"

#include <algorithm>
#include <array>

#include "support/failure.h"

namespace unspool::audit {
namespace {

using Kind = Rule::Kind;

constexpr uint16_t magic = 0xdee2;
constexpr uint8_t sorted_and_field_relative = 5;
constexpr uint64_t header_size = 28;
constexpr size_t max_rows = UINT16_MAX;  // of a descriptor in version 3

constexpr uint8_t info_repeats = 0x10;
constexpr uint8_t info_key_b = 0x20;
constexpr uint8_t info_signal_frame = 0x80;
constexpr uint8_t row_cfa_on_sp = 1;
constexpr uint8_t row_signed = 0x80;

void put(std::vector<uint8_t>& bytes, uint64_t value, unsigned size) {
  for (unsigned i = 0; i < size; ++i) bytes.push_back(static_cast<uint8_t>(value >> 8 * i));
}

// The format gives a width of 1, 2 or 4 bytes as its logarithm.
unsigned width_code(uint64_t value) { return value <= UINT8_MAX ? 0 : (value <= UINT16_MAX ? 1 : 2); }

// The data words of one row, which share a width.
class Words {
 public:
  void add_offset(int32_t offset) { add(offset, width_code(2 * static_cast<uint64_t>(offset < 0 ? ~offset : offset))); }
  void add_no_rule() { add(0, 0); }

  void add_flexible_rule(const Rule& rule) {
    const unsigned from_register = rule.kind == Kind::at_cfa ? 0 : (unsigned{rule.base} << 3 | 1);
    const unsigned control = from_register | (rule.kind == Kind::is_register ? 0 : 2);
    add(control, width_code(control));
    add_offset(rule.operand);
  }

  void write(std::vector<uint8_t>& bytes, unsigned flags) const {
    put(bytes, flags | count_ << 1 | width_code_ << 5, 1);
    for (const int64_t word : std::span(words_).first(count_)) put(bytes, word, 1U << width_code_);
  }

 private:
  void add(int64_t word, unsigned code) {
    words_.at(count_++) = word;
    width_code_ = std::max(width_code_, code);
  }

  std::array<int64_t, 6> words_ = {};
  unsigned count_ = 0;
  unsigned width_code_ = 0;
};

// CFA + n has none: its control word would be 0, which means that there is no rule.
bool has_flexible_form(const Rule& rule) {
  const bool on_register = rule.kind == Kind::at_register || rule.kind == Kind::is_register;
  return rule.kind == Kind::at_cfa || (on_register && rule.base != UINT8_MAX);
}

// If the spans describe a run of equal stubs of this size, how many describe one; otherwise 0. Some readers take the
// remainder of the address and some of the offset, so the run must be aligned.
size_t spans_per_stub(std::span<const RuleSpan> spans, uint64_t stub_size) {
  const uint64_t start = spans.front().start;
  const auto second_stub = std::ranges::find(spans, start + stub_size, &RuleSpan::start);
  if (start % stub_size != 0 || second_stub == spans.end()) return 0;
  const size_t count = second_stub - spans.begin();
  for (size_t i = count; i < spans.size(); ++i) {
    const RuleSpan& model = spans[i - count];
    if (spans[i].rule != model.rule || spans[i].end != model.end + stub_size) return 0;
  }
  return count;
}

}  // namespace

// What a row means by saying nothing of it.
Rule SframeEncoder::implied_return_address() const {
  return {machine_.call_push_size != 0 ? Kind::at_cfa : Kind::same_value, 0, -machine_.call_push_size};
}

bool SframeEncoder::fits_default_type(const FrameRule& rule) const {
  if (rule.is_outermost()) return true;
  if (!rule.has_cfa_on(machine_.sp) && !rule.has_cfa_on(machine_.fp)) return false;
  const bool saves_return_address = rule.return_address.kind == Kind::at_cfa;
  const bool has_word = saves_return_address && machine_.call_push_size == 0;
  if (!has_word && rule.return_address != implied_return_address()) return false;
  return rule.fp.kind == Kind::same_value || (rule.fp.kind == Kind::at_cfa && saves_return_address);
}

const char* SframeEncoder::obstacle(const FrameRule& rule) const {
  if (rule.is_outermost()) return version_ == 2 ? "an outermost frame needs version 3" : nullptr;
  if (rule.cfa.kind == Kind::undefined) return "there is no rule for the CFA";
  if (!has_flexible_form(rule.cfa)) return "the CFA is an expression other than register+n or [register+n]";
  if (!rule.sp_is_cfa) return "the caller's stack pointer is not the CFA";
  if (rule.return_address != implied_return_address() && !has_flexible_form(rule.return_address)) {
    return "the return address has a rule that SFrame lacks";
  }
  if (rule.fp.kind == Kind::undefined) return "the caller's frame pointer is lost";
  if (rule.fp.kind != Kind::same_value && !has_flexible_form(rule.fp)) {
    return "the frame pointer has a rule that SFrame lacks";
  }
  if (version_ == 3) return nullptr;
  if (rule.signal_frame) return "a signal frame needs version 3";
  return fits_default_type(rule) ? nullptr : "a flexible rule needs version 3";
}

void SframeEncoder::add(std::span<const RuleSpan> spans, const Cie& cie) {
  constexpr uint8_t stub_size = 16;  // of every PLT that a linker describes by an expression
  while (!spans.empty()) {
    const bool by_pc = spans.front().rule.depends_on_pc;
    const auto end =
        std::ranges::find_if(spans, [&](const RuleSpan& span) { return span.rule.depends_on_pc != by_pc; });
    std::span<const RuleSpan> run = spans.first(end - spans.begin());
    const size_t per_stub = by_pc ? spans_per_stub(run, stub_size) : 0;
    if (per_stub == 0) run = run.first(std::min(run.size(), max_rows));
    add_descriptor({run.front().start, run.back().end}, per_stub != 0 ? run.first(per_stub) : run,
                   per_stub != 0 ? stub_size : 0, cie);
    spans = spans.subspan(run.size());
  }
}

void SframeEncoder::add_descriptor(flow::AddressRange code, std::span<const RuleSpan> rows, uint8_t repeat_size,
                                   const Cie& cie) {
  const bool flexible = !std::ranges::all_of(rows, [&](const RuleSpan& row) { return fits_default_type(row.rule); });
  const unsigned start_width = width_code(rows.back().start - code.start);
  const auto info =
      static_cast<uint8_t>(start_width | (repeat_size != 0 ? info_repeats : 0) |
                           (cie.signs_with_key_b ? info_key_b : 0) | (cie.signal_frame ? info_signal_frame : 0));
  descriptors_.push_back({code, row_area_.size(), rows.size(), info, repeat_size});
  if (version_ == 3) {
    put(row_area_, rows.size(), 2);
    put(row_area_, info, 1);
    put(row_area_, flexible ? 1 : 0, 1);
    put(row_area_, repeat_size, 1);
  }
  for (const RuleSpan& row : rows) {
    put(row_area_, row.start - code.start, 1U << start_width);
    add_row(row.rule, flexible);
  }
  row_count_ += rows.size();
}

void SframeEncoder::add_row(const FrameRule& rule, bool flexible) {
  const bool states_return_address = rule.return_address != implied_return_address();
  const bool states_fp = rule.fp.kind != Kind::same_value;
  unsigned flags = rule.return_address_signed ? row_signed : 0;
  Words words;  // none for an outermost frame
  if (!rule.is_outermost() && flexible) {
    words.add_flexible_rule(rule.cfa);
    if (states_return_address) words.add_flexible_rule(rule.return_address);
    if (!states_return_address && states_fp) words.add_no_rule();
    if (states_fp) words.add_flexible_rule(rule.fp);
  } else if (!rule.is_outermost()) {
    flags |= rule.has_cfa_on(machine_.sp) ? row_cfa_on_sp : 0;
    words.add_offset(rule.cfa.operand);
    if (states_return_address) words.add_offset(rule.return_address.operand);
    if (states_fp) words.add_offset(rule.fp.operand);
  }
  words.write(row_area_, flags);
}

uint64_t SframeEncoder::size() const { return header_size + index_size() + row_area_.size(); }

std::vector<uint8_t> SframeEncoder::bytes(uint64_t address) const {
  if (size() > UINT32_MAX) throw Failure("the table would exceed SFrame's limit of 4 GB");
  std::vector<uint8_t> table;
  put(table, magic, 2);
  put(table, version_, 1);
  put(table, sorted_and_field_relative, 1);
  put(table, machine_.sframe_abi, 1);
  put(table, 0, 1);  // fp has no fixed offset
  put(table, implied_return_address().operand, 1);
  put(table, 0, 1);  // no auxiliary header
  put(table, descriptors_.size(), 4);
  put(table, row_count_, 4);
  put(table, row_area_.size(), 4);
  put(table, 0, 4);  // the index comes first
  put(table, index_size(), 4);

  for (const auto& [code, data_offset, rows, info, repeat_size] : descriptors_) {
    const auto distance = static_cast<int64_t>(code.start - (address + table.size()));
    if (version_ == 2 && distance != static_cast<int32_t>(distance)) {
      throw Failure("the code at {:#x} is over 2 GB from the table, too far for version 2; use version 3", code.start);
    }
    if (code.end - code.start > UINT32_MAX) throw Failure("the function at {:#x} is too long for SFrame", code.start);
    put(table, distance, version_ == 2 ? 4 : 8);
    put(table, code.end - code.start, 4);
    put(table, data_offset, 4);
    if (version_ == 3) continue;
    put(table, rows, 4);
    put(table, info, 1);
    put(table, repeat_size, 1);
    put(table, 0, 2);
  }
  table.insert(table.end(), row_area_.begin(), row_area_.end());
  return table;
}

}  // namespace unspool::audit
