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
  Renumbering places(profile.places.size());
  Renumbering functions(profile.functions.size());
  Renumbering files(profile.files.size());
  for (const Frame& frame : profile.frames) {
    places.keep(frame.place);
    functions.keep(frame.function);
  }
  for (size_t id = profile.places.size(); id-- > 0;) {
    if (!places.is_kept(id)) continue;
    places.keep(profile.places[id].inlined_at);
    functions.keep(profile.places[id].function);
    files.keep(profile.places[id].file);
  }
  places.drop_others(profile.places);
  functions.drop_others(profile.functions);
  for (const Function& function : profile.functions) files.keep(function.file);
  files.drop_others(profile.files);

  for (Function& function : profile.functions) files.update(function.file);
  for (Place& place : profile.places) {
    functions.update(place.function);
    files.update(place.file);
    places.update(place.inlined_at);
  }
  for (Frame& frame : profile.frames) {
    functions.update(frame.function);
    places.update(frame.place);
  }
}

}  // namespace unspool::profile
