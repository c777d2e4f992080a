#include "agent/stored_frame_namer.h"

#include <vector>

#include "profile/listing.h"

namespace unspool::agent {
namespace {

bool is_nameless(const profile::Profile& profile, const profile::Frame& frame) {
  return frame.function == profile::no_id ||
         (frame.location == profile::no_id && profile.functions[frame.function].name.find("+0x") != std::string::npos);
}

}  // namespace

void StoredFrameNamer::name_new_frames(profile::Builder& builder, bool needs_debug_file) {
  profile::Profile& profile = builder.profile();
  std::map<profile::ModuleId, std::vector<profile::Frame*>> nameless;
  for (; named_count_ < profile.frames.size(); ++named_count_) {
    profile::Frame& frame = profile.frames[named_count_];
    if (profile.modules[frame.module].can_be_named_later() && is_nameless(profile, frame))
      nameless[frame.module].push_back(&frame);
  }
  for (const auto& [id, frames] : nameless) {
    // What an overwritten file now holds would give wrong names.
    if (const auto known = modules_.find(id); known != modules_.end() && known->second.was_overwritten())
      modules_.erase(known);
    Symbols& symbols = symbols_of(id, profile.modules[id], needs_debug_file);
    if (!symbols.names) continue;
    for (profile::Frame* frame : frames) {
      const std::optional<uint64_t> address = address_of(profile.modules[id], frame->offset);
      const profile::FunctionId function = address ? symbols.names->find(*address, builder) : profile::no_id;
      if (function != profile::no_id) frame->function = function;
    }
    if (symbols.binary) symbols.binary->file().release_pages();
    if (symbols.debug_file) symbols.debug_file->file().release_pages();
  }
}

bool StoredFrameNamer::Symbols::was_overwritten() const {
  return (binary && binary->file().was_overwritten()) || (debug_file && debug_file->file().was_overwritten());
}

StoredFrameNamer::Symbols& StoredFrameNamer::symbols_of(profile::ModuleId id, const profile::Module& module,
                                                        bool needs_debug_file) {
  const auto [entry, is_new] = modules_.try_emplace(id);
  Symbols& symbols = entry->second;
  if (!is_new) return symbols;
  symbols.binary = finder_.find_binary({.path = module.path, .build_id = module.build_id}).binary;
  symbols.debug_file = symbols.binary ? finder_.find_symbol_file(*symbols.binary)
                                      : finder_.find_debug_file(module.path, module.build_id, nullptr);
  if (needs_debug_file && !symbols.debug_file) symbols.binary.reset();
  if (symbols.binary || symbols.debug_file) symbols.names.emplace(id, symbols.binary.get(), symbols.debug_file);
  return symbols;
}

}  // namespace unspool::agent
