#include "capture/stack_interner.h"

namespace unspool::capture {

using profile::ModuleId;
using profile::ModuleKind;
using profile::no_id;

profile::StackId StackInterner::intern(std::span<const process::FoundFrame> user, std::span<const uint64_t> kernel,
                                       Memory& memory) {
  profile::StackId stack = no_id;
  size_t depth = 0;
  const auto push = [&](ModuleId module, uint64_t offset, Method method) {
    const Memory::Entry* last = depth < memory.entries.size() ? &memory.entries[depth] : nullptr;
    if (last == nullptr || last->offset != offset || last->module != module || last->method != method) {
      memory.entries.resize(depth);
      memory.entries.push_back({offset, module, builder_.stack(stack, builder_.frame(module, offset), method), method});
    }
    stack = memory.entries[depth++].stack;
  };

  for (size_t i = user.size(); i-- > 0;) {
    const auto& [address, sp, mapping, method, fp] = user[i];
    if (method == Method::missing) {
      push(special_module(missing_, ModuleKind::anonymous, "[missing caller]"), 0, method);
      continue;
    }
    const bool in_file = mapping != nullptr && mapping->module != nullptr;
    push(module_of(mapping), in_file ? mapping->offset_of(address) : address, method);
  }
  for (size_t i = kernel.size(); i-- > 0;) {
    push(special_module(kernel_, ModuleKind::kernel, "[kernel]"), i == 0 ? kernel[i] : kernel[i] - 1, Method::kernel);
  }
  return stack;
}

profile::StackId StackInterner::off_cpu(profile::StackId stack) {
  return builder_.stack(stack, builder_.frame(special_module(off_cpu_, ModuleKind::anonymous, "[off-cpu]"), 0),
                        Method::context);
}

ModuleId StackInterner::module_of(const process::Mapping* mapping) {
  if (mapping == nullptr) return special_module(unknown_, ModuleKind::anonymous, "[unknown]");
  if (mapping->module == nullptr) return special_module(generated_, ModuleKind::anonymous, "[jit]");
  const process::Module& module = *mapping->module;
  if (module.index >= by_store_index_.size()) by_store_index_.resize(module.index + 1, no_id);
  ModuleId& id = by_store_index_[module.index];
  if (id == no_id) {
    id = builder_.module({ModuleKind::file, module.path, module.build_id});
    binaries_.push_back(module.binary.get());
  }
  return id;
}

ModuleId StackInterner::special_module(ModuleId& id, ModuleKind kind, const char* name) {
  if (id == no_id) {
    id = builder_.module({kind, name, ""});
    binaries_.push_back(nullptr);
  }
  return id;
}

}  // namespace unspool::capture
