#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "profile/id_table.h"
#include "profile/profile.h"

namespace unspool::profile {

// Grows a profile. Equal arguments give the same id, except in module(), which always appends.
class Builder {
 public:
  Builder() = default;
  explicit Builder(Profile profile) : profile_(std::move(profile)) {}

  // The caller sets `run`, appends samples and names frames here. All other rows must come from the calls below.
  Profile& profile() { return profile_; }

  ModuleId module(const Module& module);
  FileId file(std::string_view path);
  FunctionId function(const Function& function);
  FunctionId function(ModuleId module, std::string_view name) { return function({module, std::string(name)}); }
  LocationId location(const SourceLocation& location);
  FrameId frame(ModuleId module, uint64_t offset);
  StackId stack(StackId callers, FrameId frame, Method method);
  ThreadId thread(uint32_t pid, uint32_t tid, std::string_view name);

 private:
  static uint64_t file_key(const std::string& path);
  static uint64_t function_key(const Function& function);
  static uint64_t location_key(const SourceLocation& location);
  static uint64_t frame_key(const Frame& frame);
  static uint64_t stack_key(const Stack& stack);
  static uint64_t thread_key(const Thread& thread);

  Profile profile_;
  IdTable<std::string, file_key> files_;
  IdTable<Function, function_key> functions_;
  IdTable<SourceLocation, location_key> locations_;
  IdTable<Frame, frame_key> frames_;
  IdTable<Stack, stack_key> stacks_;
  IdTable<Thread, thread_key> threads_;
};

}  // namespace unspool::profile
