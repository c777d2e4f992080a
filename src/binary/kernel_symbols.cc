#include "binary/kernel_symbols.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "support/text.h"

namespace unspool::binary {
namespace {

constexpr uint64_t smallest_kernel_page = 4096;

}  // namespace

std::string_view usual_kernel_name(std::string_view first) {
  constexpr std::string_view narrow = "__ia32";
  constexpr std::string_view wide = "__x64";
  constexpr std::string_view without_arguments[] = {
      "__x64_sys_fork",         "__x64_sys_getegid",         "__x64_sys_geteuid",
      "__x64_sys_getgid",       "__x64_sys_getpgrp",         "__x64_sys_getpid",
      "__x64_sys_getppid",      "__x64_sys_gettid",          "__x64_sys_getuid",
      "__x64_sys_inotify_init", "__x64_sys_munlockall",      "__x64_sys_ni_syscall",
      "__x64_sys_pause",        "__x64_sys_restart_syscall", "__x64_sys_rt_sigreturn",
      "__x64_sys_sched_yield",  "__x64_sys_setsid",          "__x64_sys_sync",
      "__x64_sys_vfork",        "__x64_sys_vhangup"};
  if (!first.starts_with(narrow)) return first;
  for (const std::string_view name : without_arguments) {
    if (name.substr(wide.size()) == first.substr(narrow.size())) return name;
  }
  return first;
}

KernelSymbols::KernelSymbols(std::string_view kallsyms, FunctionSizes bpf_sizes) : bpf_sizes_(std::move(bpf_sizes)) {
  while (!kallsyms.empty()) add_line(take_until(kallsyms, '\n'));
  sort_entries();
}

KernelSymbols KernelSymbols::of_running_kernel() {
  KernelSymbols symbols("");
  std::ifstream kallsyms("/proc/kallsyms");
  for (std::string line; std::getline(kallsyms, line);) symbols.add_line(line);
  symbols.sort_entries();
  symbols.bpf_sizes_ = read_bpf_function_sizes();
  return symbols;
}

uint64_t KernelSymbols::running_address_of(std::string_view mark) {
  KernelSymbols symbols("");
  std::ifstream kallsyms("/proc/kallsyms");
  for (std::string line; !symbols.marks_.contains(mark) && std::getline(kallsyms, line);) symbols.add_line(line);
  return symbols.address_of(mark);
}

void KernelSymbols::add_line(std::string_view line) {
  const uint64_t start = take_number(line, 16);
  const bool is_code = take_until(line, ' ').find_first_of("tTwW") == 0;
  const std::string_view name_and_module = line;
  const std::string_view name = take_until(line, '\t');
  if (name == "_text" || name == "_stext" || name == "_etext" || name == "_edata") marks_.emplace(name, start);
  if (start == 0 || !is_code || name.starts_with("__pfx_")) return;  // the padding before a function
  if (!line.empty()) {
    uint64_t& lowest = module_starts_.try_emplace(std::string(line), start).first->second;
    lowest = std::min(lowest, start);
  }
  entries_.push_back({start, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name_and_module.size())});
  names_ += name_and_module;
}

// Aliases keep the order of the list, so that an address always gets the same name.
void KernelSymbols::sort_entries() {
  const auto order = [](const Entry& entry) { return std::pair(entry.start, entry.name_offset); };
  if (!std::ranges::is_sorted(entries_, {}, order)) std::ranges::sort(entries_, {}, order);
}

KernelSymbols::Function KernelSymbols::function_at(size_t index) const {
  std::string_view rest = std::string_view(names_).substr(entries_[index].name_offset, entries_[index].name_size);
  const std::string_view name = take_until(rest, '\t');
  return {name, rest};
}

// kallsyms gives no sizes, and code that is loaded later fills the gaps between its symbols' owners. The kernel and
// each module own whole pages in a row. BPF programs share pages, and each page of ftrace or kprobes is allocated
// alone.
uint64_t KernelSymbols::size_at(size_t index) const {
  constexpr uint64_t largest_function = 1 << 18;
  const uint64_t start = entries_[index].start;
  const auto [name, module] = function_at(index);
  if (module == "[bpf]") {
    const auto known = bpf_sizes_.find(start);
    return known != bpf_sizes_.end() ? known->second : 0;
  }
  if (name == "_etext" || name == "_einittext") return 0;
  const bool reaches_next =
      index + 1 < entries_.size() && function_at(index + 1).module == module && !module.starts_with("[__builtin__");
  return reaches_next ? largest_function : smallest_kernel_page - (start % smallest_kernel_page);
}

KernelSymbols::Function KernelSymbols::find_function(uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin()) return {};
  const size_t last = after - entries_.begin() - 1;
  if (address - entries_[last].start >= size_at(last)) return {};
  const auto [name, module] =
      function_at(std::ranges::lower_bound(entries_, entries_[last].start, {}, &Entry::start) - entries_.begin());
  return {usual_kernel_name(name), module};
}

uint64_t KernelSymbols::address_of(std::string_view mark) const {
  const auto found = marks_.find(mark);
  return found == marks_.end() ? 0 : found->second;
}

uint64_t KernelSymbols::start_of_module(std::string_view module) const {
  const auto found = module_starts_.find(module);
  return found == module_starts_.end() ? 0 : found->second / smallest_kernel_page * smallest_kernel_page;
}

}  // namespace unspool::binary
