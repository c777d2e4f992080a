#include "sources/perf_data/recorded_kernel.h"

#include <algorithm>
#include <string>
#include <utility>

#include "support/file.h"
#include "support/text.h"

namespace unspool::sources::perf_data {
namespace {

bool is_kernel_text(const target::MappingInfo& mapping) { return mapping.path.starts_with(target::kernel_path); }

// The symbol whose address is the mapping's offset.
std::string_view anchor_of(const target::MappingInfo& text) {
  return std::string_view(text.path).substr(target::kernel_path.size());
}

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
    : RecordedKernel(recorded, target::running_kernel(), "/proc/kallsyms") {
  constexpr uint64_t largest_image = 128 << 20;  // old versions of perf let the text reach to the end of memory
  if (text_.offset == 0 || text_.end - text_.start > largest_image || recorded.build_id.empty() ||
      recorded.build_id != running_.build_id)
    return;
  const uint64_t anchor = binary::KernelSymbols::running_address_of(anchor_of(text_));
  running_shift_ = anchor - text_.offset;
  if (anchor != 0) lookup_.emplace();
}

RecordedKernel::RecordedKernel(target::KernelIdentity recorded, target::KernelIdentity running,
                               std::string running_symbols_path)
    : recorded_(std::move(recorded)),
      running_(std::move(running)),
      running_symbols_path_(std::move(running_symbols_path)) {
  const auto text = std::ranges::find_if(recorded_.mappings, is_kernel_text);
  if (text != recorded_.mappings.end()) text_ = *text;
}

const binary::KernelSymbols* RecordedKernel::list() {
  if (!std::exchange(has_chosen_list_, true) && text_.offset != 0) choose_list();
  return symbols_ ? &*symbols_ : nullptr;
}

void RecordedKernel::choose_list() {
  if (!recorded_.build_id.empty()) {
    if (recorded_.build_id != running_.build_id || !load(running_symbols_path_)) load(recorded_.saved_symbols);
    return;
  }
  // With no build id, only the same boot will do: the same location, and the same release or else the same size.
  if (!recorded_.release.empty() && recorded_.release != running_.release) return;
  if (!load(running_symbols_path_) || !symbols_) return;
  const bool ends_alike = symbols_->address_of("_etext") == text_.end || symbols_->address_of("_edata") == text_.end;
  if (shift_ != 0 || (recorded_.release.empty() && !ends_alike)) symbols_.reset();
}

bool RecordedKernel::load(const std::string& path) {
  binary::KernelSymbols symbols(read_file(path).value_or(""));
  const uint64_t anchor = symbols.address_of(anchor_of(text_));
  if (anchor == 0) return false;
  shift_ = anchor - text_.offset;
  symbols_ = std::move(symbols);
  return true;
}

std::string_view RecordedKernel::find(uint64_t address) {
  if (lookup_ && address >= text_.start && address < text_.end) {
    if (const std::optional<std::string_view> name = lookup_->find(address + running_shift_)) return *name;
  }
  const binary::KernelSymbols* symbols = list();
  if (symbols == nullptr) return {};
  const auto holder = std::ranges::find_if(recorded_.mappings, [&](const target::MappingInfo& mapping) {
    return !is_kernel_text(mapping) && address >= mapping.start && address < mapping.end;
  });
  const binary::KernelSymbols::Function function = symbols->find_function(address + shift_);
  if (holder == recorded_.mappings.end()) return function.module.empty() ? function.name : "";
  // Modules are placed anew at each load, and not by the kernel's shift.
  return shift_ == 0 && function.module == module_name(holder->path) &&
                 symbols->start_of_module(function.module) == holder->start
             ? function.name
             : "";
}

}  // namespace unspool::sources::perf_data
