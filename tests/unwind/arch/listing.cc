#include "unwind/arch/listing.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "harness/folded.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using Flow = Effect::Flow;
using Names = std::initializer_list<std::string_view>;

bool is_one_of(const std::string& word, Names names) { return std::ranges::find(names, word) != names.end(); }

bool starts_with_one_of(const std::string& word, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); });
}

uint64_t number_in(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 0); }
bool is_number(const std::string& text) { return text.starts_with('-') || std::isdigit(text[0]) != 0; }

// The number of "x5", and on AArch64 of "w5" and "sp".
std::optional<unsigned> register_in(const std::string& text) {
  if (text == "sp" || text == "wsp") return 31;
  if (text.size() < 2 || (text[0] != 'x' && text[0] != 'w') || std::isdigit(text[1]) == 0) return std::nullopt;
  return std::stoul(text.substr(1));
}

class AArch64Text {
 public:
  AArch64Text(const Listed& listed, RegisterValues& registers)
      : name_(listed.mnemonic), operands_(listed.operands), registers_(registers) {}

  Effect read() {
    const auto address = std::ranges::find_if(operands_, [](const std::string& text) { return text[0] == '['; });
    if (read_flow()) return effect_;
    if (starts_with_one_of(name_, {"cpyf", "cpyp", "cpym", "cpye", "setp", "setm", "sete", "setg"})) {
      for (const std::string& operand : operands_) {
        if (operand.ends_with('!')) write(operand.substr(operand[0] == '[' ? 1 : 0));
      }
    } else if (address != operands_.end()) {
      read_access(address - operands_.begin());
    } else if (!operands_.empty() &&
               !starts_with_one_of(name_, {"ccm", "rmif", "setf", "cterm", "wfet", "wfit", "wrffr"})) {
      // A signature is no change to an address.
      if (name_ == "pacga" || !starts_with_one_of(name_, {"pac", "aut", "xpac"})) write(operands_[0], plain_result());
    }
    return effect_;
  }

 private:
  bool is_whole(const std::string& text) const { return text[0] == 'x' || text == "sp"; }
  uint64_t value(const std::string& text) const {
    const std::optional<unsigned> reg = register_in(text);
    return reg ? registers_[*reg] : number_in(text);
  }

  void write(const std::string& operand, std::optional<uint64_t> result = std::nullopt) {
    if (const std::optional<unsigned> reg = register_in(operand)) effect_.written[*reg] = result;
  }

  bool read_flow() {
    if (is_one_of(name_, {"b", "b.al", "b.nv", "bc.al", "bc.nv"})) {
      effect_ = {Flow::jump, number_in(operands_[0])};
    } else if (name_ == "bl") {
      effect_ = {Flow::call, number_in(operands_[0])};
    } else if (starts_with_one_of(name_, {"b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"})) {
      effect_ = {Flow::branch, number_in(operands_.back())};
    } else if (is_one_of(name_, {"br", "braa", "brab", "braaz", "brabz"})) {
      effect_.flow = operands_[0] == "x30" ? Flow::ret : Flow::jump_indirect;
    } else if (name_.starts_with("blr")) {
      effect_.flow = Flow::call_indirect;
    } else if (name_.starts_with("ret")) {
      effect_.flow = Flow::ret;
    } else if (name_ == "svc") {
      effect_ = {Flow::system_call, 0, {{0, std::nullopt}}};
    } else if (is_one_of(name_, {"brk", "udf", "hlt", "tcancel", "drps"}) ||
               starts_with_one_of(name_, {"dcps", "eret"})) {
      effect_.flow = Flow::trap;
    }
    return effect_.flow != Flow::next;
  }

  std::optional<uint64_t> plain_result() {
    const std::string& last = operands_.back();
    const uint64_t shift = last.starts_with("lsl") ? number_in(last.substr(3)) : 0;
    const uint64_t mask = is_whole(operands_[0]) ? UINT64_MAX : UINT32_MAX;
    if (name_ == "adr" || name_ == "adrp") return number_in(last);
    if (name_ == "mov" && is_number(last)) return number_in(last) & mask;
    if (name_ == "movz" || name_ == "movn")
      return (number_in(operands_[1]) << shift ^ (name_ == "movn" ? mask : 0)) & mask;
    if (name_ == "movk" && shift != 0 && register_in(operands_[0])) {
      return (registers_[*register_in(operands_[0])] &= 0xffff) | number_in(operands_[1]) << shift;
    }
    if (name_ == "orr" && operands_.size() == 3 && operands_[1].ends_with("zr")) return value(last) & mask;
    const bool is_plain =
        operands_.size() == 3 || last.starts_with("lsl") || last.ends_with("xtx") || last.ends_with("sr0");
    if (!is_one_of(name_, {"add", "adds", "sub", "subs"}) || !is_whole(operands_[0]) || !is_plain) return std::nullopt;
    const uint64_t amount = value(operands_[2]) << shift;
    return value(operands_[1]) + (name_[0] == 's' ? -amount : amount);
  }

  // operands_[at] starts the address: "[base]", "[base" then "offset]" or "offset]!", or "[base]" then an amount.
  void read_access(size_t at) {
    const std::string base = operands_[at].substr(1, operands_[at].find(']') - 1);
    const std::string next = at + 1 < operands_.size() ? operands_[at + 1] : "0";
    const bool moves_after = operands_[at].ends_with(']') && at + 1 < operands_.size();
    const bool is_plain = is_number(next) && operands_.size() <= at + 2;
    if (moves_after || operands_.back().ends_with('!')) {
      write(base, is_plain && !name_.starts_with("ldra") ? std::optional(value(base) + number_in(next)) : std::nullopt);
    }
    const uint64_t address = value(base) + (moves_after ? 0 : number_in(next));
    const bool is_transfer = is_plain && is_one_of(name_, {"ldr", "ldur", "ldtr", "ldp", "ldnp", "str", "stur", "sttr",
                                                           "stp", "stnp", "stgp"});
    for (size_t i = 0; i < at; ++i) {
      const bool is_followed = is_transfer && operands_[i][0] == 'x' && operands_[i] != "xzr";
      if (is_followed && name_[0] == 's') effect_.saved[address + 8 * i] = value(operands_[i]);
      if (is_loaded(i, at)) write(operands_[i], is_followed ? std::optional(memory_at(address + 8 * i)) : std::nullopt);
    }
  }

  bool is_loaded(size_t index, size_t count) const {
    if (starts_with_one_of(
            name_, {"ldclrp", "ldsetp", "swpp", "rcwclrp", "rcwsetp", "rcwswpp", "rcwsclrp", "rcwssetp", "rcwsswpp"}))
      return true;
    if (starts_with_one_of(name_, {"cas", "rcwcas", "rcwscas"})) return index < count / 2;
    if (starts_with_one_of(name_, {"swp", "rcw", "ldadd", "ldclr", "ldeor", "ldset", "ldsm", "ldum"}))
      return index == 1;
    if (starts_with_one_of(name_, {"stx", "stlx", "st64bv"})) return index == 0;
    return name_.starts_with("ld");
  }

  const std::string& name_;
  const std::vector<std::string>& operands_;
  RegisterValues& registers_;
  Effect effect_;
};

class RiscV64Text {
 public:
  RiscV64Text(const Listed& listed, RegisterValues& registers)
      : listed_(listed),
        is_short_(listed.mnemonic.starts_with("c.")),
        name_(listed.mnemonic.substr(is_short_ ? 2 : 0)),
        operands_(listed.operands),
        registers_(registers) {
    registers[0] = 0;
  }

  Effect read() {
    if (read_flow() || operands_.empty()) return effect_;
    if (!is_one_of(name_, {"sd", "sdsp", "sw", "swsp", "sh", "sb"})) {
      write(operands_[0], plain_result());
    } else if (name_.starts_with("sd") && operands_[0] != "x0") {
      effect_.saved[address()] = value(operands_[0]);
    }
    return effect_;
  }

 private:
  uint64_t value(const std::string& text) const {
    return text[0] == 'x' ? registers_[*register_in(text)] : number_in(text);
  }
  std::string base() const {
    return operands_.back().substr(operands_.back().find('x', operands_.back().find('(') + 1));
  }
  uint64_t address() const { return value(base()) + number_in(operands_.back()); }

  void write(const std::string& operand, std::optional<uint64_t> result = std::nullopt) {
    if (operand[0] == 'x' && operand != "x0") effect_.written[*register_in(operand)] = result;
  }

  bool read_flow() {
    if (is_one_of(name_, {"j", "jal", "jr", "jalr"})) {
      const std::string link = !is_short_ ? operands_[0] : (name_ == "jalr" ? "x1" : "x0");
      const bool is_direct = !name_.ends_with('r');
      const bool returns = !is_direct && link == "x0" && (register_in(base()) == 1U || register_in(base()) == 5U);
      const bool calls = link == "x1" || (is_direct && link == "x5");
      if (!calls) write(link);
      if (calls && link == "x5") write("x2");  // a routine that sets up its caller's frame
      effect_.flow = is_direct ? (calls ? Flow::call : Flow::jump)
                               : (calls ? Flow::call_indirect : (returns ? Flow::ret : Flow::jump_indirect));
      effect_.target = is_direct ? number_in(operands_.back()) : 0;
    } else if (is_one_of(name_, {"beq", "bne", "blt", "bge", "bltu", "bgeu", "beqz", "bnez"})) {
      effect_ = {Flow::branch, number_in(operands_.back())};
    } else if (name_ == "ecall") {
      effect_ = {Flow::system_call, 0, {{10, std::nullopt}}};
    } else if (name_ == "ebreak" || name_ == "unimp") {
      effect_.flow = Flow::trap;
    } else if (name_.starts_with("sfence") || name_.starts_with("hfence")) {
      return true;
    }
    return effect_.flow != Flow::next;
  }

  std::optional<uint64_t> plain_result() {
    const std::string& last = operands_.back();
    const auto upper = [&] { return static_cast<uint64_t>(static_cast<int32_t>(number_in(last) << 12)); };
    const std::string& left = operands_[operands_.size() == 3 ? 1 : 0];
    if (name_ == "lui") return upper();
    if (name_ == "auipc") return listed_.address + upper();
    if (name_ == "li" || name_ == "mv") return value(last);
    if (name_ == "ld" || name_ == "ldsp") return memory_at(address());
    if (name_ == "sub") return value(left) - value(last);
    if (name_ == "addiw" && left != "x0") registers_[*register_in(left)] &= 0xffff000;
    if (is_one_of(name_, {"add", "addi", "addiw", "addi16sp", "addi4spn"})) return value(left) + value(last);
    return std::nullopt;
  }

  const Listed& listed_;
  bool is_short_;
  std::string name_;
  const std::vector<std::string>& operands_;
  RegisterValues& registers_;
  Effect effect_;
};

}  // namespace

std::vector<Listed> list_instructions(const std::string& path, const std::vector<std::string>& options) {
  std::vector<std::string> command = {"llvm-objdump-19", "-d", "-M", "no-aliases", path};
  command.insert(command.end(), options.begin(), options.end());
  const std::string text = output_of(command);
  std::vector<Listed> listing;
  // A line is "ADDRESS: WORD \tMNEMONIC\tOPERANDS".
  for (size_t start = 0, end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line(text.data() + start, end - start);
    const size_t tab = line.find('\t');
    if (!line.starts_with(' ') || tab == std::string::npos || line[tab + 1] == '<') continue;
    const size_t word = line.find(": ") + 2;
    const size_t operands = std::min(line.find('\t', tab + 1), line.size());
    Listed& listed = listing.emplace_back();
    listed = {std::strtoull(&text[start], nullptr, 16), (line.find(' ', word) - word) / 2,
              std::string(line.substr(tab + 1)), std::string(line.substr(tab + 1, operands - tab - 1))};
    std::string rest(line.substr(operands, std::min(line.find('<'), line.find("//")) - operands));
    std::erase_if(rest, [](char letter) { return letter == ' ' || letter == '\t' || letter == '#'; });
    if (!rest.empty()) listed.operands = split(rest, ',');
  }
  return listing;
}

Effect aarch64_effect(const Listed& listed, RegisterValues& registers) { return AArch64Text(listed, registers).read(); }
Effect riscv64_effect(const Listed& listed, RegisterValues& registers) { return RiscV64Text(listed, registers).read(); }

}  // namespace unspool::test
