#include "collect/stack_interner.h"

namespace unspool::collect {

using profile::ModuleId;
using profile::ModuleKind;
using profile::no_id;

profile::StackId StackInterner::intern(uint32_t pid, const target::AddressSpace& space,
                                       std::span<const target::FoundFrame> user, std::span<const uint64_t> kernel,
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
    } else if (mapping == nullptr) {
      push(special_module(unknown_, ModuleKind::anonymous, "[unknown]"), address, method);
    } else if (mapping->module == nullptr) {
      push(generated_module(pid, space), address, method);
    } else {
      push(file_module(*mapping->module), mapping->offset_of(address), method);
    }
  }
  for (size_t i = kernel.size(); i-- > 0;) {
    push(special_module(kernel_, ModuleKind::kernel, "[kernel]"), i == 0 ? kernel[i] : kernel[i] - 1, Method::kernel);
  }
  return stack;
}

profile::StackId StackInterner::off_cpu(profile::StackId stack) {
  return builder_.stack(stack,
                        builder_.frame(special_module(off_cpu_, ModuleKind::anonymous, profile::off_cpu_path), 0),
                        Method::context);
}

profile::StackId StackInterner::unsampled() {
  const ModuleId module = special_module(unsampled_, ModuleKind::anonymous, profile::unsampled_path);
  return builder_.stack(no_id, builder_.frame(module, 0), Method::context);
}

ModuleId StackInterner::file_module(const target::Module& module) {
  if (module.index >= by_store_index_.size()) by_store_index_.resize(module.index + 1, no_id);
  ModuleId& id = by_store_index_[module.index];
  if (id == no_id) {
    profile::Module row = {ModuleKind::file, module.path, module.build_id};
    if (module.binary) {
      for (const auto& [offset, size, address] : module.binary->code_segments())
        row.segments.push_back({offset, size, address});
    }
    id = builder_.module(std::move(row));
    origins_.push_back({module.binary});
  }
  return id;
}

// A runtime maps its jitdump before it generates any code, so that profilers learn of the file.
ModuleId StackInterner::generated_module(uint32_t pid, const target::AddressSpace& space) {
  const auto [entry, is_new] = generated_.try_emplace(pid, no_id);
  if (!is_new) return entry->second;
  special_module(entry->second, ModuleKind::anonymous, "[jit]");
  origins_.back().generator = static_cast<pid_t>(pid);
  for (const target::Mapping& mapping : space.mappings()) {
    if (mapping.module == nullptr || !mapping.module->is_jitdump()) continue;
    origins_.back().jitdump = mapping.module->path;
    origins_.back().clock_offset_ns = mapping.module->clock_offset_ns;
  }
  return entry->second;
}

ModuleId StackInterner::special_module(ModuleId& id, ModuleKind kind, const char* name) {
  if (id == no_id) {
    id = builder_.module({kind, name, ""});
    origins_.emplace_back();
  }
  return id;
}

}  // namespace unspool::collect
