#include "symbols/frame_namer.h"

#include "binary/demangle.h"

namespace unspool::symbols {

void FrameNamer::name_new_frames(profile::Builder& builder, std::span<const binary::Origin> origins) {
  profile::Profile& profile = builder.profile();
  // What an overwritten file now holds would give wrong names.
  std::unordered_map<profile::ModuleId, binary::Binary*> usable;
  for (; named_count_ < profile.frames.size(); ++named_count_) {
    profile::Frame& frame = profile.frames[named_count_];
    if (frame.function != profile::no_id) continue;  // its runtime has named it
    const profile::Module& module = profile.modules[frame.module];
    switch (module.kind) {
      case profile::ModuleKind::anonymous: frame.function = builder.function(frame.module, module.path); break;
      case profile::ModuleKind::kernel:
        frame.function = builder.function(frame.module, kernel_name(frame.offset));
        break;
      case profile::ModuleKind::file: {
        const auto [entry, is_new] = usable.try_emplace(frame.module, origins[frame.module].binary.get());
        if (is_new && entry->second != nullptr && entry->second->file().was_overwritten()) entry->second = nullptr;
        frame.function = function_in_file(builder, frame, entry->second);
      }
    }
  }
}

profile::FunctionId FrameNamer::function_in_file(profile::Builder& builder, const profile::Frame& frame,
                                                 binary::Binary* binary) {
  const std::optional<uint64_t> address = binary != nullptr ? binary->code_address(frame.offset) : std::nullopt;
  if (!address) return profile::no_id;
  const profile::Module& module = builder.profile().modules[frame.module];
  profile::FunctionId function = profile::no_id;
  if (files_ == Files::all || !module.can_be_named_later()) {
    function = modules_.try_emplace(frame.module, frame.module, binary).first->second.find(*address, builder);
  }
  return function != profile::no_id ? function : nameless_function(frame.module, *binary, *address, builder);
}

std::string FrameNamer::kernel_name(uint64_t address) {
  const std::string_view symbol = find_kernel_function_(address);
  return symbol.empty() ? "[kernel]" : binary::readable_name(symbol);
}

}  // namespace unspool::symbols
