#pragma once

// The numbers and names by which all stores keep the model's enumerators. Never reuse or reorder one.

#include <array>
#include <cstdint>
#include <string_view>

#include "profile/profile.h"

namespace unspool::store {

// These are indexed by the enumerators' values.
constexpr std::array<std::string_view, 3> module_kinds = {"file", "kernel", "anonymous"};
constexpr std::array<std::string_view, 8> frame_kinds = {"native", "kernel",     "generated", "python",
                                                         "java",   "javascript", "marker",    "wait"};
constexpr std::array<std::string_view, 4> event_kinds = {"other", "cpu time", "wait", "call"};
constexpr std::array<std::string_view, 4> units = {"count", "nanoseconds", "bytes", "text"};
constexpr uint32_t ending_count = static_cast<uint32_t>(Ending::not_recorded) + 1;

// One code holds both how a frame was found and whether it was read late. Without that mark it is the Method.
struct MethodCode {
  std::string_view name;
  Method method;
  bool is_late = false;
};

constexpr std::array<MethodCode, 16> method_codes = {{{"dwarf", Method::dwarf},
                                                      {"sframe", Method::sframe},
                                                      {"code", Method::code},
                                                      {"frame pointer", Method::frame_pointer},
                                                      {"context", Method::context},
                                                      {"signal frame", Method::signal_frame},
                                                      {"kernel", Method::kernel},
                                                      {"read late", Method::dwarf, true},
                                                      {"call chain", Method::chain},
                                                      {"missing", Method::missing},
                                                      {"sframe, read late", Method::sframe, true},
                                                      {"code, read late", Method::code, true},
                                                      {"frame pointer, read late", Method::frame_pointer, true},
                                                      {"signal frame, read late", Method::signal_frame, true},
                                                      {"runtime", Method::runtime},
                                                      {"runtime, read late", Method::runtime, true}}};

inline uint8_t method_code_of(const profile::Stack& stack) {
  for (uint8_t code = 0; stack.is_late && code < method_codes.size(); ++code) {
    if (method_codes[code].is_late && method_codes[code].method == stack.method) return code;
  }
  return static_cast<uint8_t>(stack.method);
}

}  // namespace unspool::store
