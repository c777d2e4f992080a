#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "profile/query/frame_names.h"
#include "report/annotate/annotation.h"
#include "report/formats.h"
#include "support/json_writer.h"

namespace unspool::report {

// As many as a page has time for. Without Options::list_code there are none.
std::vector<Annotation> annotate_hot_functions(const Profile& profile, FrameNames& names, const Options& options);

// Writes the field "annotations", as AnnotationData in web/annotation.js describes it. `label_numbers` are the page's
// numbers for the names, by NameId.
void write_annotations(JsonWriter& json, const Profile& profile, std::span<const Annotation> annotations,
                       const FrameNames& names, std::span<const uint32_t> label_numbers, const Options& options);

// Lists each module once for all the events, since reading its names is most of the cost.
ListCode share_listings(std::span<const Profile> views, const ListCode& list_code);

}  // namespace unspool::report
