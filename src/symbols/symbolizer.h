#pragma once

#include <span>
#include <vector>

#include "binary/file_finder.h"
#include "binary/origin.h"
#include "profile/profile.h"

namespace unspool::symbols {

// How much was found of a module that is a file.
enum class Found : uint8_t { nothing, binary, symbols, lines };

// Gives the frames in files their functions, lines and inlined calls. A frame keeps the names that it has, unless
// better ones are found. `origins` are by module id, or empty if the profile was made elsewhere or earlier. Whatever
// cannot be read costs only its own names, and one warning. The result is by module id too.
// `has_names_of_binaries` says that the frames already have what the origins' own symbols give.
std::vector<Found> symbolize(profile::Profile& profile, std::span<const binary::Origin> origins,
                             binary::FileFinder& finder, bool has_names_of_binaries = false);

}  // namespace unspool::symbols
