#include "collect/stack_interner.h"

#include <algorithm>
#include <utility>

#include "collect/managed_frames.h"
#include "target/runtimes/jit/code_reader.h"

namespace unspool::collect {

using profile::ModuleId;
using profile::ModuleKind;
using profile::no_id;

profile::StackId StackInterner::intern(const Process& process, const target::Stack& user,
                                       std::span<const uint64_t> kernel, ThreadCache& cache) {
  std::vector<ThreadCache::Entry>& entries = cache.entries;
  size_t depth = 0;
  new_frames_.clear();
  new_managed_.clear();
  const auto push = [&](ModuleId module, uint64_t offset, Method method, bool is_late,
                        const target::ManagedFrame* managed = nullptr) {
    const ThreadCache::Entry* last = depth < entries.size() ? &entries[depth] : nullptr;
    if (last == nullptr || last->offset != offset || last->module != module || last->method != method ||
        last->is_late != is_late) {
      if (last != nullptr) entries.resize(depth);
      entries.push_back({offset, module, no_id, method, is_late});
      if (managed != nullptr) new_managed_.emplace_back(new_frames_.size(), managed);
      new_frames_.push_back({offset, module});
    }
    ++depth;
  };

  const target::Mapping* last_file = nullptr;
  ModuleId last_module = no_id;
  for (size_t i = user.frames.size(); i-- > 0;) {
    const auto& [address, sp, mapping, method, is_late, fp, managed] = user.frames[i];
    if (managed != nullptr) {
      push(runtime_module(*managed), managed->key, method, is_late, managed);
    } else if (method == Method::missing) {
      push(special_module(special_.missing, ModuleKind::anonymous, "[missing caller]"), 0, method, is_late);
    } else if (mapping == nullptr) {
      push(special_module(special_.unknown, ModuleKind::anonymous, "[unknown]"), address, method, is_late);
    } else if (mapping->module == nullptr) {
      push(generated_module(process), address, method, is_late);
    } else if (!mapping->is_hidden) {
      if (std::exchange(last_file, mapping) != mapping) last_module = file_module(*mapping->module);
      push(last_module, mapping->offset_of(address), method, is_late);
    }
  }
  for (size_t i = kernel.size(); i-- > 0;) {
    push(special_module(special_.kernel, ModuleKind::kernel, "[kernel]"), i == 0 ? kernel[i] : kernel[i] - 1,
         Method::kernel, false);
  }

  builder_.find_frames(new_frames_);
  for (const auto& [index, managed] : new_managed_) name_managed_frame(builder_, new_frames_[index].id, *managed);
  size_t known = depth - new_frames_.size();
  profile::StackId stack = known > 0 ? entries[known - 1].stack : no_id;
  for (const profile::Builder::WantedFrame& frame : new_frames_) {
    ThreadCache::Entry& entry = entries[known++];
    stack = entry.stack = builder_.stack({stack, frame.id, entry.method, entry.is_late});
  }
  return stack;
}

void StackInterner::clear() {
  origins_.clear();
  files_.clear();
  special_ = {};
}

profile::StackId StackInterner::unsampled() {
  const ModuleId module = special_module(special_.unsampled, ModuleKind::anonymous, unsampled_name);
  return builder_.stack({no_id, builder_.frame(module, 0)});
}

ModuleId StackInterner::file_module(const target::Module& module) {
  ModuleId& id = files_.try_emplace(module.index, no_id).first->second;
  if (id == no_id) {
    profile::Module row = {ModuleKind::file, module.path, module.build_id};
    if (module.binary) {
      for (const auto& [offset, size, address] : module.binary->code_segments())
        row.segments.push_back({offset, size, address});
    }
    id = builder_.module(row);
    origins_.push_back({module.binary});
  }
  return id;
}

ModuleId StackInterner::generated_module(const Process& process) {
  if (process.generated_code != no_id) return process.generated_code;
  special_module(process.generated_code, ModuleKind::anonymous, profile::generated_code_path);
  origins_.back().generator = static_cast<pid_t>(process.pid);
  if (process.space.generated_code) origins_.back().registered = process.space.generated_code->names();
  if (const std::shared_ptr<const target::Module> jitdump = process.space.jitdump()) {
    origins_.back().jitdump = jitdump->path;
    origins_.back().clock_offset_ns = jitdump->clock_offset_ns;
  }
  return process.generated_code;
}

ModuleId StackInterner::runtime_module(const target::ManagedFrame& frame) {
  const char* path = module_path_of(frame);
  auto known = std::ranges::find(special_.runtimes, path, &std::pair<const char*, ModuleId>::first);
  if (known == special_.runtimes.end()) known = special_.runtimes.insert(known, {path, no_id});
  return special_module(known->second, ModuleKind::anonymous, path);
}

ModuleId StackInterner::special_module(ModuleId& id, ModuleKind kind, const char* name) {
  if (id == no_id) {
    id = builder_.module({kind, name, ""});
    origins_.emplace_back();
  }
  return id;
}

}  // namespace unspool::collect
