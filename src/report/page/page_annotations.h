#pragma once

#include <cstdint>
#include <span>

#include "profile/query/frame_names.h"
#include "report/formats.h"
#include "support/json_writer.h"

namespace unspool::report {

// Writes the field "annotations" for the hottest functions, as AnnotationData in web/annotation.js describes it.
// `names` already has those of all frames with samples, and `label_numbers` are the page's numbers for them, by NameId.
// Without Options::list_code the list is empty.
void write_annotations(JsonWriter& json, const Profile& profile, FrameNames& names,
                       std::span<const uint32_t> label_numbers, const Options& options);

// Lists each module once for all the events, since reading its names is most of the cost.
ListCode share_listings(std::span<const Profile> views, const ListCode& list_code);

}  // namespace unspool::report
