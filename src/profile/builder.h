#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "profile/id_table.h"
#include "profile/labels.h"
#include "profile/profile.h"
#include "profile/stack_index.h"

namespace unspool::profile {

// Grows a profile. Equal arguments give the same id, except in module(), which always appends.
class Builder {
 public:
  Builder() = default;
  explicit Builder(Profile profile) : profile_(std::move(profile)) {}

  // The caller sets `run` and names frames here. All other rows must come from the calls below.
  Profile& profile() { return profile_; }

  ModuleId module(const Module& module);
  FileId file(std::string_view path);
  FunctionId function(const Function& function);
  FunctionId function(ModuleId module, std::string_view name) { return function({module, std::string(name)}); }
  LocationId location(const SourceLocation& location);
  // Its kind is that of its module's code.
  FrameId frame(ModuleId module, uint64_t offset, uint32_t generation = 0);
  struct WantedFrame {
    uint64_t offset = 0;
    ModuleId module = no_id;
    FrameId id = no_id;
  };
  // Sets their ids. It is faster than frame() for each, because their cache misses overlap.
  void find_frames(std::span<WantedFrame> wanted);
  StackId stack(const Stack& stack);
  ThreadId thread(const Thread& thread);
  Label label(std::string_view key, Unit unit, uint64_t value);
  Label label(KnownLabel key, uint64_t value) { return label(key.name, key.unit, value); }
  Label label(std::string_view key, std::string_view text);
  void add_sample(Sample sample, std::span<const Label> labels = {});

 private:
  static uint64_t text_key(const std::string& text);
  static uint64_t function_key(const Function& function);
  static uint64_t location_key(const SourceLocation& location);
  static uint64_t frame_key(const Frame& frame);
  static uint64_t thread_key(const Thread& thread);
  static uint32_t intern(IdTable<std::string, text_key>& index, std::vector<std::string>& rows, std::string_view text);

  Profile profile_;
  IdTable<std::string, text_key> files_;
  IdTable<std::string, text_key> strings_;
  IdTable<Function, function_key> functions_;
  IdTable<SourceLocation, location_key> locations_;
  IdTable<Frame, frame_key> frames_;
  StackIndex stacks_;
  IdTable<Thread, thread_key> threads_;
};

FrameKind usual_frame_kind(const Module& module);

}  // namespace unspool::profile
