#include "profile/pruning.h"

#include <utility>

namespace unspool::profile {
namespace {

// The new ids of one table's rows.
class Renumbering {
 public:
  explicit Renumbering(size_t count) : ids_(count, no_id) {}

  bool is_kept(size_t id) const { return ids_[id] != no_id; }

  void keep(uint32_t id) {
    if (id != no_id) ids_[id] = 0;
  }

  template <class Row>
  void drop_others(std::vector<Row>& rows) {
    uint32_t kept = 0;
    for (size_t id = 0; id < rows.size(); ++id) {
      if (!is_kept(id)) continue;
      if (kept != id) rows[kept] = std::move(rows[id]);
      ids_[id] = kept++;
    }
    rows.resize(kept);
  }

  void update(uint32_t& id) const {
    if (id != no_id) id = ids_[id];
  }

 private:
  std::vector<uint32_t> ids_;
};

}  // namespace

void drop_unused_names(Profile& profile) {
  Renumbering locations(profile.locations.size());
  Renumbering functions(profile.functions.size());
  Renumbering files(profile.files.size());
  for (const Frame& frame : profile.frames) {
    locations.keep(frame.location);
    functions.keep(frame.function);
  }
  for (size_t id = profile.locations.size(); id-- > 0;) {
    if (!locations.is_kept(id)) continue;
    locations.keep(profile.locations[id].inlined_at);
    functions.keep(profile.locations[id].function);
    files.keep(profile.locations[id].file);
  }
  locations.drop_others(profile.locations);
  functions.drop_others(profile.functions);
  for (const Function& function : profile.functions) files.keep(function.file);
  files.drop_others(profile.files);

  for (Function& function : profile.functions) files.update(function.file);
  for (SourceLocation& location : profile.locations) {
    functions.update(location.function);
    files.update(location.file);
    locations.update(location.inlined_at);
  }
  for (Frame& frame : profile.frames) {
    functions.update(frame.function);
    locations.update(frame.location);
  }
}

}  // namespace unspool::profile
