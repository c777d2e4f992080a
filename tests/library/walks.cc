#include "library/walks.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <gmock/gmock.h>
#include <unwind.h>

#include <stdexcept>
#include <unspool/unspool.hpp>

#include "unwind/bytes/sanitizers.h"

namespace unspool::test {
namespace {

// Where libc lacks tables, its own unwinder stops at the function that called main() or started the thread.
constexpr size_t most_frames_before_main = 2;

int run_action(const hop* self) {
  (*reinterpret_cast<const std::function<void()>*>(self->argument))();
  return 0;
}

// The unwinder behind glibc's backtrace() also tells each frame's sp, and whether it was interrupted.
_Unwind_Reason_Code keep_true_frame(_Unwind_Context* context, void* frames) {
  int interrupted = 0;
  void* pc = reinterpret_cast<void*>(_Unwind_GetIPInfo(context, &interrupted));
  const unspool_method method = interrupted != 0 ? UNSPOOL_METHOD_SIGNAL_FRAME : UNSPOOL_METHOD_DWARF;
  const unspool_frame frame = {pc, reinterpret_cast<void*>(_Unwind_GetCFA(context)), method, interrupted};
  if (pc != nullptr) static_cast<std::vector<unspool_frame>*>(frames)->push_back(frame);
  return _URC_NO_REASON;
}

// A sanitizer wraps it, and would add a frame.
auto* const glibcs_backtrace =
    is_sanitized ? reinterpret_cast<decltype(&backtrace)>(dlsym(dlopen("libc.so.6", RTLD_NOW), "backtrace"))
                 : backtrace;

}  // namespace

Pcs Walk::pcs() const {
  Pcs pcs;
  pcs.reserve(frames.size());
  for (const unspool_frame& frame : frames) pcs.push_back(frame.pc);
  return pcs;
}

size_t Walk::index_in(hop_function* function, size_t size) const {
  for (size_t i = 0; i < frames.size(); ++i) {
    if (reinterpret_cast<uintptr_t>(frames[i].pc) - reinterpret_cast<uintptr_t>(function) < size) return i;
  }
  throw std::runtime_error("the walk misses a function");
}

void at_end_of(Route route, const std::function<void()>& action) {
  route.push_back({run_action, reinterpret_cast<uintptr_t>(&action)});
  follow(route.data());
}

Walk walk_from(const void* context) {
  Walk result;
  const auto keep = [&](const unspool_frame& frame) {
    result.frames.push_back(frame);
    return true;
  };
  result.end = walk(keep, context);
  return result;
}

void expect_same_as_glibc(int max) {
  Pcs expected(max + 1);
  Pcs found(max + 1);
  const int count = glibcs_backtrace(expected.data(), max);
  const int own_count = unspool_backtrace(found.data(), max);
  ASSERT_TRUE(libc_has_tables ? own_count == count : own_count >= count) << own_count << " " << count;
  expected[0] = found[0];  // the two calls return to different places
  if (!libc_has_tables) std::copy(&found[count], &found[own_count], &expected[count]);
  ASSERT_EQ(found, expected);

  std::vector<unspool_frame> truth;
  _Unwind_Backtrace(keep_true_frame, &truth);
  const Walk walk = walk_from();
  ASSERT_EQ(walk.end, UNSPOOL_END_COMPLETE);
  ASSERT_GE(walk.frames.size(), truth.size() + 1);
  ASSERT_LE(walk.frames.size(), truth.size() + 1 + (libc_has_tables ? 0 : most_frames_before_main));
  ASSERT_EQ(own_count, std::min<int>(max, static_cast<int>(walk.frames.size()) - 1));
  ASSERT_EQ(walk.frames[0].method, UNSPOOL_METHOD_CONTEXT);
  for (size_t i = 1; i < truth.size(); ++i) {
    const unspool_frame& frame = walk.frames[i + 1];
    ASSERT_EQ(frame.pc, truth[i].pc) << i;
    // After a trampoline that has no table, libgcc gives the context's address instead.
    if (!has_link_register || frame.interrupted == 0) {
      ASSERT_EQ(frame.sp, truth[i].sp) << i;
    }
    ASSERT_EQ(frame.method, truth[i].method) << i;
    ASSERT_EQ(frame.interrupted, truth[i].interrupted) << i;
  }
}

void expect_always_same_as_glibc() {
  for (const unspool_caching caching : caching_modes) {
    unspool_set_caching(caching);
    for (int round = 0; round < 3; ++round) expect_same_as_glibc();
  }
  unspool_set_caching(UNSPOOL_CACHE_ALL);
}

std::string local_program(const std::string& name) { return programs_folder + name; }

}  // namespace unspool::test
