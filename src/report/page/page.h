#pragma once

#include <string_view>

namespace unspool::report {

// The files in web/ as one HTML document, cut where the profile's JSON goes. The build generates the definitions.
extern const std::string_view page_before_profile;
extern const std::string_view page_after_profile;

}  // namespace unspool::report
