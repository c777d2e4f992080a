#include "sources/perf_data/recorded_kernel.h"

#include <algorithm>
#include <string>

#include "support/file.h"
#include "support/text.h"

namespace unspool::sources::perf_data {
namespace {

bool is_kernel_text(const target::MappingInfo& mapping) { return mapping.path.starts_with(target::kernel_path); }

// As kallsyms has it: "[snd_pcm]" for /lib/modules/…/snd-pcm.ko.xz.
std::string module_name(std::string_view path) {
  if (path.starts_with('[')) return std::string(path);
  path = base_name(path);
  std::string name = "[" + std::string(take_until(path, '.')) + "]";
  std::ranges::replace(name, '-', '_');
  return name;
}

}  // namespace

RecordedKernel::RecordedKernel(const target::KernelIdentity& recorded)
    : RecordedKernel(recorded, target::running_kernel(), "/proc/kallsyms") {}

RecordedKernel::RecordedKernel(const target::KernelIdentity& recorded, const target::KernelIdentity& running,
                               const std::string& running_symbols_path)
    : mappings_(recorded.mappings) {
  const auto text = std::ranges::find_if(mappings_, is_kernel_text);
  if (text == mappings_.end() || text->offset == 0) return;  // the kernel hid its addresses from perf
  if (!recorded.build_id.empty()) {
    if (recorded.build_id != running.build_id || !load(running_symbols_path, *text))
      load(recorded.saved_symbols, *text);
    return;
  }
  // With no build id, only the same boot will do: the same location, and the same release or else the same size.
  if (!recorded.release.empty() && recorded.release != running.release) return;
  if (!load(running_symbols_path, *text) || !symbols_) return;
  const bool ends_alike = symbols_->address_of("_etext") == text->end || symbols_->address_of("_edata") == text->end;
  if (shift_ != 0 || (recorded.release.empty() && !ends_alike)) symbols_.reset();
}

bool RecordedKernel::load(const std::string& path, const target::MappingInfo& text) {
  binary::KernelSymbols symbols(read_file(path).value_or(""));
  const uint64_t anchor = symbols.address_of(std::string_view(text.path).substr(target::kernel_path.size()));
  if (anchor == 0) return false;
  shift_ = anchor - text.offset;
  symbols_ = std::move(symbols);
  return true;
}

std::string_view RecordedKernel::find(uint64_t address) const {
  if (!symbols_) return {};
  const auto holder = std::ranges::find_if(mappings_, [&](const target::MappingInfo& mapping) {
    return !is_kernel_text(mapping) && address >= mapping.start && address < mapping.end;
  });
  const binary::KernelSymbols::Function function = symbols_->find_function(address + shift_);
  if (holder == mappings_.end()) return function.module.empty() ? function.name : "";
  // Modules are placed anew at each load, and not by the kernel's shift.
  return shift_ == 0 && function.module == module_name(holder->path) &&
                 symbols_->start_of_module(function.module) == holder->start
             ? function.name
             : "";
}

}  // namespace unspool::sources::perf_data
