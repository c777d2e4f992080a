#include "preload/child_environment.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string_view>

#include "preload/process.h"
#include "preload/ring_writer.h"
#include "preload/seccomp.h"
#include "unwind/elf/program_kind.h"

namespace unspool::preload {
namespace {

constexpr std::string_view preload_prefix = "LD_PRELOAD=";

// Copies, because a program may write over its first environment to change its title.
constinit std::array<char, 64> ring_setting = {};
constinit Path sampler_path = {};

char* append(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

bool sets_ring(std::string_view setting) {
  const std::string_view name = this_preload.variable;
  return setting.starts_with(name) && setting.data()[name.size()] == '=';
}

template <class Visit>
void for_each_preload(const char* list, Visit visit) {
  for (list += std::strspn(list, ": "); *list != '\0'; list += std::strspn(list, ": ")) {
    const std::string_view library(list, std::strcspn(list, ": "));
    visit(library);
    list += library.size();
  }
}

// The sampler's file may be out of reach after a change of root or of user.
bool could_load_sampler(const char* program) {
  const int error = errno;
  const ProgramKind kind = inspect_program(program).kind;
  const bool is_readable = access(sampler_path.data(), R_OK) == 0;
  errno = error;
  return is_readable && kind != ProgramKind::other_libc && kind != ProgramKind::other_machine;
}

}  // namespace

void remember_recording(const char* address) {
  if (std::strlen(this_preload.variable) + std::strlen(address) + 2 > ring_setting.size()) return;
  append(append(append(ring_setting.data(), this_preload.variable), "="), address);
  Dl_info self = {};
  if (dladdr(&sampler_path, &self) != 0 && std::strlen(self.dli_fname) < sampler_path.size()) {
    append(sampler_path.data(), self.dli_fname);
  }
}

ChildEnvironment::ChildEnvironment(const char* program, char* const* given) : given_(given) {
  for (; given != nullptr && given[count_] != nullptr; ++count_) {
    const std::string_view setting = given[count_];
    if (setting.starts_with(preload_prefix)) preloads_ = given[count_] + preload_prefix.size();
    has_ring_ |= sets_ring(setting);
  }
  for_each_preload(preloads_, [&](std::string_view library) {
    has_sampler_ |= library == sampler_path.data();
    is_sampler_misplaced_ |= this_preload.goes_first && !has_sampler_;
  });
  wants_sampler_ = !is_confined() && (has_sampler_ || open_ring() != nullptr) && could_load_sampler(program);
}

size_t ChildEnvironment::bytes_needed() const {
  if (wants_sampler_ == has_sampler_ && ((has_ring_ && !is_sampler_misplaced_) || !wants_sampler_)) return 0;
  return (count_ + 3) * sizeof(char*) + preload_prefix.size() + std::strlen(preloads_) +
         std::strlen(sampler_path.data()) + 2;
}

char* const* ChildEnvironment::build(void* memory) const {
  if (bytes_needed() == 0) return given_;
  char** const settings = static_cast<char**>(memory);
  char** next = std::copy_if(given_, given_ + count_, settings,
                             [](std::string_view setting) { return !setting.starts_with(preload_prefix); });
  char* const preload = reinterpret_cast<char*>(settings + count_ + 3);
  char* const list = append(preload, preload_prefix);
  char* out = list;
  const auto add = [&](std::string_view library) { out = append(out == list ? out : append(out, ":"), library); };
  if (wants_sampler_ && this_preload.goes_first) add(sampler_path.data());
  for_each_preload(preloads_, [&](std::string_view library) {
    if (library != sampler_path.data()) add(library);
  });
  if (wants_sampler_ && !this_preload.goes_first) add(sampler_path.data());
  *out = '\0';
  if (out != list) *next++ = preload;
  if (wants_sampler_ && !has_ring_) *next++ = ring_setting.data();
  *next = nullptr;
  return settings;
}

}  // namespace unspool::preload
