#pragma once

#include <string>
#include <string_view>

namespace unspool {

// Whether the kernel's checks of the whole machine, such as those of perf and BPF, find this CAP_ constant. What a
// user namespace grants does not count there.
bool has_capability(int capability);

// What to tell a user who lacks `capabilities`, as in "this needs ...". Root is offered only to those who are not root.
std::string privilege_to_get(std::string_view capabilities);

// Whether this process has any capability, also in a user namespace.
bool has_any_capability();

}  // namespace unspool
