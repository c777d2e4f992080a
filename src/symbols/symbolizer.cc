#include "symbols/symbolizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "profile/listing.h"
#include "profile/pruning.h"
#include "support/status_line.h"
#include "support/text.h"
#include "symbols/function_names.h"
#include "symbols/module_lines.h"

namespace unspool::symbols {
namespace {

using profile::no_id;

class ModuleNamer {
 public:
  ModuleNamer(profile::Builder& builder, profile::ModuleId id, binary::FileFinder& finder)
      : builder_(builder), profile_(builder.profile()), id_(id), module_(profile_.modules[id]), finder_(finder) {}

  Found name(std::shared_ptr<binary::Binary> binary, std::vector<profile::FrameId> frames, bool has_names_of_binary) {
    // What an overwritten file now holds would give wrong names.
    if (binary && !binary->file().was_overwritten()) binary_ = std::move(binary);
    has_names_of_binary &= binary_ != nullptr;
    find_files();
    if (!binary_ && (!debug_file_ || module_.segments.empty())) return Found::nothing;

    if (has_names_of_binary && !debug_file_ && !binary_->has_dwarf() && binary_->go_table() == nullptr) {
      binary_->file().release_pages();
      return binary_->has_full_symbols() ? Found::symbols : Found::binary;
    }

    const auto address = [&](profile::FrameId frame) { return address_of(module_, profile_.frames[frame].offset); };
    std::erase_if(frames, [&](profile::FrameId frame) { return !address(frame); });
    std::ranges::sort(frames, {}, address);
    std::vector<SourceQuery> queries;
    queries.reserve(frames.size());
    FunctionNames names(id_, binary_.get(), debug_file_);
    for (const profile::FrameId frame : frames)
      queries.push_back({*address(frame), names.find(*address(frame), builder_)});

    const binary::ElfFile* dwarf_file = debug_file_ ? &*debug_file_ : binary_.get();
    const bool has_lines = find_lines({id_, binary_.get(), dwarf_file}, queries, builder_, finder_);
    for (size_t i = 0; i < frames.size(); ++i) apply(queries[i], profile_.frames[frames[i]]);
    if (binary_) binary_->file().release_pages();
    return has_lines ? Found::lines : (dwarf_file->has_full_symbols() ? Found::symbols : Found::binary);
  }

 private:
  // A binary is downloaded only if its debug file will not do.
  void find_files() {
    const binary::WantedFile wanted = {.path = module_.path, .build_id = module_.build_id};
    const bool needs_segments = module_.segments.empty();
    if (!binary_)
      binary_ = needs_segments ? finder_.find_or_download_binary(wanted) : finder_.find_binary(wanted).binary;
    if (binary_ && needs_segments) {
      for (const auto& [offset, size, address] : binary_->code_segments())
        module_.segments.push_back({offset, size, address});
    }
    if (binary_ && binary_->has_dwarf()) return;
    debug_file_ = finder_.find_debug_file(module_.path, module_.build_id, binary_.get());
    if (binary_ || debug_file_ || needs_segments) return;
    binary_ = finder_.find_or_download_binary(wanted);
    if (binary_) debug_file_ = finder_.read_mini_debug_info(*binary_);
  }

  void apply(const SourceQuery& query, profile::Frame& frame) {
    if (query.location != no_id) {
      frame.location = query.location;
      frame.function = profile_.locations[outermost_location(profile_, frame.location)].function;
    } else if (frame.location == no_id && query.named != no_id) {
      frame.function = query.named;
    } else if (frame.function == no_id && binary_) {
      frame.function = nameless_function(id_, *binary_, query.address, builder_);
    }
  }

  profile::Builder& builder_;
  profile::Profile& profile_;
  const profile::ModuleId id_;
  profile::Module& module_;
  binary::FileFinder& finder_;
  std::shared_ptr<binary::Binary> binary_;
  std::optional<binary::ElfFile> debug_file_;
};

// A call's stack ends at a function's first instruction, which may belong to a call that is inlined there.
void end_at_called_functions(profile::Profile& profile) {
  for (const profile::Sample& sample : profile.samples) {
    if (sample.stack == no_id || profile.run.events[sample.event].kind != profile::Event::Kind::call) continue;
    profile::LocationId& location = profile.frames[profile.stacks[sample.stack].frame].location;
    location = outermost_location(profile, location);
  }
}

}  // namespace

std::vector<Found> symbolize(profile::Profile& profile, std::span<const binary::Origin> origins,
                             binary::FileFinder& finder, bool has_names_of_binaries) {
  std::vector<std::vector<profile::FrameId>> frames(profile.modules.size());
  for (profile::FrameId id = 0; id < profile.frames.size(); ++id) frames[profile.frames[id].module].push_back(id);
  std::vector<Found> found(frames.size(), Found::nothing);
  profile::Builder builder(std::move(profile));
  StatusLine status;
  for (profile::ModuleId id = 0; id < frames.size(); ++id) {
    const profile::Module& module = builder.profile().modules[id];
    if (module.kind != profile::ModuleKind::file || frames[id].empty()) continue;
    if (status.is_due())
      status.show(fmt::format("unspool: reading the names of {}", printable(base_name(module.path))));
    found[id] =
        ModuleNamer(builder, id, finder)
            .name(id < origins.size() ? origins[id].binary : nullptr, std::move(frames[id]), has_names_of_binaries);
  }
  profile = std::move(builder.profile());
  end_at_called_functions(profile);
  profile::drop_unused_names(profile);
  return found;
}

}  // namespace unspool::symbols
