#include "sources/bpf/kernel_names.h"

#include <bpf/bpf.h>

#include "support/failure.h"
#include "support/text.h"

namespace unspool::sources {

KernelLookup::KernelLookup() {
  try {
    object_.emplace(kernel_names::bpf_object_bytes(), std::as_bytes(std::span(KERNEL_NAME_FORMAT))).load();
  } catch (const Failure&) {
    object_.reset();
  }
}

std::optional<std::string_view> KernelLookup::find(uint64_t address) {
  if (!object_) return std::nullopt;
  bpf_test_run_opts call = {.sz = sizeof call, .ctx_in = &address, .ctx_size_in = sizeof address};
  if (bpf_prog_test_run_opts(object_->program_descriptor(), &call) != 0 || call.retval != 0) return std::nullopt;
  answer_ = object_->read_value<KernelName>("answer", 0);
  std::string_view text = answer_.text;
  return text.starts_with("0x") ? "" : binary::usual_kernel_name(take_until(text, ' '));
}

std::string_view RunningKernel::find(uint64_t address) {
  if (const std::optional<std::string_view> name = lookup_.find(address)) return *name;
  if (!symbols_) symbols_ = binary::KernelSymbols::of_running_kernel();
  return symbols_->find(address);
}

}  // namespace unspool::sources
