#pragma once

#include "profile/builder.h"
#include "store/fleet/store.h"

namespace unspool::store {

constexpr const char* engine_name = "agent";

// Each executable is a thread, and a sample is a sum over one bin of time. Throws Failure for rows that make no sense.
profile::Profile make_profile(Totals totals, const Query& query = {});

// Between rows and the tables of a profile. A frame's module must have been added first.
profile::Module module_of(const ModuleRow& row);
ModuleRow row_of(const profile::Module& module, uint64_t key);
profile::FrameId add_frame(const FrameRow& row, profile::ModuleId module, profile::Builder& builder);
FrameRow row_of(const profile::Frame& frame, const profile::Profile& profile, uint64_t module_key, Level level);

}  // namespace unspool::store
