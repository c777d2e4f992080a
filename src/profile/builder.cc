#include "profile/builder.h"

#include <functional>
#include <string>

namespace unspool::profile {
namespace {

uint64_t name_key(uint32_t owner, std::string_view name) { return std::hash<std::string_view>()(name) + owner; }

}  // namespace

uint64_t Builder::function_key(const Function& function) { return name_key(function.module, function.name); }
uint64_t Builder::frame_key(const Frame& frame) { return frame.offset + (uint64_t{frame.module} << 40); }
uint64_t Builder::stack_key(const Stack& stack) { return uint64_t{stack.callers} << 32 | stack.frame; }
uint64_t Builder::thread_key(const Thread& thread) { return name_key(thread.tid, thread.name); }

ModuleId Builder::module(const Module& module) {
  profile_.modules.push_back(module);
  return static_cast<ModuleId>(profile_.modules.size() - 1);
}

FunctionId Builder::function(ModuleId module, std::string_view name) {
  const auto matches = [&](const Function& row) { return row.module == module && row.name == name; };
  const auto make = [&] { return Function{module, std::string(name)}; };
  return functions_.intern(profile_.functions, name_key(module, name), matches, make);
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
