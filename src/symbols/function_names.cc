#include "symbols/function_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/demangle.h"
#include "binary/plt.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"

namespace unspool::symbols {

FunctionNames::FunctionNames(profile::ModuleId module, binary::Binary* binary,
                             std::optional<binary::ElfFile> debug_file)
    : module_(module), binary_(binary), table_(binary, std::move(debug_file)) {}

profile::FunctionId FunctionNames::find(uint64_t address, profile::Builder& builder) {
  if (const std::string name = name_of_planted_return(address); !name.empty()) return builder.function(module_, name);
  const binary::Symbol* symbol = symbol_at(address);
  if (symbol == nullptr) return profile::no_id;
  const auto [entry, is_new] = functions_.try_emplace(symbol);
  if (is_new) {
    const bool is_stub = symbol != table_.find(address);
    entry->second =
        builder.function(module_, is_stub ? binary::readable_name(symbol->name) + "@plt" : table_.name_of(*symbol));
  }
  return entry->second;
}

const binary::Symbol* FunctionNames::symbol_at(uint64_t address) {
  const binary::Symbol* symbol = table_.find(address);
  // Some linkers give stubs symbols of their own, each in its own style.
  const binary::Symbol* stub =
      symbol == nullptr || symbol->name.find('$') != std::string_view::npos ? find_stub(address) : nullptr;
  return stub != nullptr ? stub : symbol;
}

// A caller's address is the byte before its return address. Where that follows no call, the byte is another function's,
// and a stripped C library has no name for either.
std::string FunctionNames::name_of_planted_return(uint64_t address) const {
  std::string name;
  if (binary_ == nullptr) return name;
  const Region code = binary_->image().code_at(address);
  if (binary_->machine() == EM_386 && X86_32::row_of_signal_return(code, address + 1) != nullptr)
    return table_.name_at(address + 1);
  visit_architecture(binary_->machine(), [&]<class Arch>(Arch) {
    const bool is_running_trampoline = Arch::is_signal_return(code, address, true) && table_.find(address) == nullptr;
    const bool is_trampoline = is_running_trampoline || Arch::is_signal_return(code, address + 1, false);
    if (!is_trampoline && !Arch::is_fiber_exit(code, address + 1)) return;
    name = is_running_trampoline ? "" : table_.name_at(address + 1);
    if (name.empty()) name = is_trampoline ? "__restore_rt" : "[fiber]";
  });
  return name;
}

const binary::Symbol* FunctionNames::find_stub(uint64_t address) {
  if (binary_ == nullptr) return nullptr;
  if (!stubs_) stubs_ = binary::find_plt_stubs(*binary_, table_);
  const auto after = std::ranges::upper_bound(*stubs_, address, {}, &binary::Symbol::start);
  return after != stubs_->begin() && address - after[-1].start < after[-1].size ? &after[-1] : nullptr;
}

profile::FunctionId nameless_function(profile::ModuleId module, binary::Binary& binary, uint64_t address,
                                      profile::Builder& builder) {
  const std::string_view name = base_name(builder.profile().modules[module].path);
  return builder.function(module, fmt::format("{}+{:#x}", name, binary.function_start(address).value_or(address)));
}

}  // namespace unspool::symbols
