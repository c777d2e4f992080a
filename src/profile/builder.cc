#include "profile/builder.h"

#include <functional>
#include <string>

namespace unspool::profile {
namespace {

uint64_t name_key(uint32_t owner, std::string_view name) { return std::hash<std::string_view>()(name) + owner; }

}  // namespace

uint64_t Builder::file_key(const std::string& path) { return name_key(0, path); }
uint64_t Builder::function_key(const Function& function) {
  return name_key(function.module, function.name) + function.line;
}
uint64_t Builder::location_key(const SourceLocation& location) {
  return (uint64_t{location.function} << 32 | location.line) + location.inlined_at * 0xff51afd7ed558ccd;
}
uint64_t Builder::frame_key(const Frame& frame) { return frame.offset + (uint64_t{frame.module} << 40); }
uint64_t Builder::stack_key(const Stack& stack) { return uint64_t{stack.callers} << 32 | stack.frame; }
uint64_t Builder::thread_key(const Thread& thread) { return name_key(thread.tid, thread.name); }

ModuleId Builder::module(const Module& module) {
  profile_.modules.push_back(module);
  return static_cast<ModuleId>(profile_.modules.size() - 1);
}

FileId Builder::file(std::string_view path) {
  const auto matches = [&](const std::string& row) { return row == path; };
  return files_.intern(profile_.files, name_key(0, path), matches, [&] { return std::string(path); });
}

FunctionId Builder::function(const Function& function) {
  const auto matches = [&](const Function& row) { return row == function; };
  return functions_.intern(profile_.functions, function_key(function), matches, [&] { return function; });
}

LocationId Builder::location(const SourceLocation& location) {
  const auto matches = [&](const SourceLocation& row) { return row == location; };
  return locations_.intern(profile_.locations, location_key(location), matches, [&] { return location; });
}

FrameId Builder::frame(ModuleId module, uint64_t offset) {
  const Frame wanted = {module, offset};
  const auto matches = [&](const Frame& row) { return row.offset == offset && row.module == module; };
  return frames_.intern(profile_.frames, frame_key(wanted), matches, [&] { return wanted; });
}

StackId Builder::stack(StackId callers, FrameId frame, Method method) {
  const Stack wanted = {callers, frame, method};
  const auto matches = [&](const Stack& row) {
    return row.callers == callers && row.frame == frame && row.method == method;
  };
  return stacks_.intern(profile_.stacks, stack_key(wanted), matches, [&] { return wanted; });
}

ThreadId Builder::thread(uint32_t pid, uint32_t tid, std::string_view name) {
  const auto matches = [&](const Thread& row) { return row.pid == pid && row.tid == tid && row.name == name; };
  const auto make = [&] { return Thread{pid, tid, std::string(name)}; };
  return threads_.intern(profile_.threads, name_key(tid, name), matches, make);
}

}  // namespace unspool::profile
