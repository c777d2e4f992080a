// A recording or an agent's store, of either format, up to its profile. Every id in that must be valid.

#include "files.h"
#include "input.h"
#include "store/agent_file/local_store.h"
#include "store/fleet/totals.h"
#include "store/recording/recording_reader.h"

namespace unspool::fuzz {
namespace {

using namespace profile;

bool is_none_or_below(uint32_t id, size_t count) { return id == no_id || id < count; }

void check_code(const Profile& profile) {
  for (const Function& function : profile.functions) {
    require(function.module < profile.modules.size() && is_none_or_below(function.file, profile.files.size()),
            "a function's ids are valid");
  }
  for (LocationId id = 0; id < profile.locations.size(); ++id) {
    const SourceLocation& location = profile.locations[id];
    require(location.function < profile.functions.size() && is_none_or_below(location.file, profile.files.size()) &&
                is_none_or_below(location.inlined_at, id),
            "a location's ids are valid");
  }
  for (const Frame& frame : profile.frames) {
    require(frame.module < profile.modules.size() && is_none_or_below(frame.function, profile.functions.size()) &&
                is_none_or_below(frame.location, profile.locations.size()),
            "a frame's ids are valid");
  }
  for (StackId id = 0; id < profile.stacks.size(); ++id) {
    require(profile.stacks[id].frame < profile.frames.size() && is_none_or_below(profile.stacks[id].callers, id),
            "a stack's ids are valid");
  }
}

void check_samples(const Profile& profile) {
  uint64_t room = INT64_MAX;
  for (const Sample& sample : profile.samples) {
    require(sample.thread < profile.threads.size() && sample.event < profile.run.events.size() &&
                is_none_or_below(sample.stack, profile.stacks.size()),
            "a sample's ids are valid");
    require(sample.weight <= room, "the sum of the weights is in range");
    room -= sample.weight;
    for (const Label& label : profile.labels_of(sample)) {
      require(label.key < profile.label_keys.size(), "a label has a key");
      require(profile.label_keys[label.key].unit != Unit::text || label.value < profile.strings.size(),
              "a label of text has a string");
    }
  }
}

Profile read_store(const std::string& path) {
  store::LocalStore file(path, store::Database::Access::read_alone, touch);
  file.list({});
  file.unfinished_modules();
  return make_profile(file.add_up({}), {});
}

}  // namespace

void fuzz(Input& input) {
  const std::string path = temporary_file("recording", text_of(input.whole()));
  const Profile profile = store::LocalStore::is_store(path) ? read_store(path) : store::read_recording(path);
  check_code(profile);
  check_samples(profile);
}

}  // namespace unspool::fuzz
