#include "symbols/go_locations.h"

#include <algorithm>
#include <string>

namespace unspool::symbols {
namespace {

using binary::go::SourceFrame;
using profile::no_id;

profile::LocationId location_of(std::vector<SourceFrame> frames, profile::ModuleId module, profile::Builder& builder) {
  if (!std::ranges::all_of(frames, &SourceFrame::is_wrapper))
    std::erase_if(frames, [](const SourceFrame& frame) { return frame.is_wrapper; });
  profile::LocationId location = no_id;
  for (size_t i = frames.size(); i-- > 0;) {
    const SourceFrame& frame = frames[i];
    const profile::FileId file = frame.file.empty() ? no_id : builder.file(frame.file);
    const std::string name(frame.function);
    location = builder.location(
        {builder.function({module, name, name, file, frame.first_line}), file, frame.line, 0, location});
  }
  return location;
}

}  // namespace

void find_go_locations(const binary::go::Pclntab& table, profile::ModuleId module, std::span<SourceQuery> queries,
                       profile::Builder& builder) {
  for (SourceQuery& query : queries) {
    if (const std::optional<binary::go::Function> function = table.find(query.address))
      query.location = location_of(table.source_frames(*function, query.address), module, builder);
  }
}

}  // namespace unspool::symbols
