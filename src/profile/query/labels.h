#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profile/id_table.h"
#include "profile/profile.h"

namespace unspool::profile {

using LabelId = uint32_t;

// What a report shows for a frame, or for the thread and the reason that precede a stack's frames.
struct Label {
  enum class Kind : uint8_t { function, thread, incomplete };

  Kind kind = Kind::function;
  ModuleId module = no_id;  // the first with its file name, so that two builds compare
  std::string name;         // printable, never empty
};

// Interns labels. Whatever has the same label is counted together.
class Labels {
 public:
  enum class Style : uint8_t {
    full,
    folded,  // a label is its name alone, in which ';' has become ':'
  };

  explicit Labels(const Profile& profile, Style style = Style::full);

  // The function that was really called, then the calls inlined in it. Never empty; it lasts until the next call.
  std::span<const LabelId> of_frame(FrameId id);
  LabelId of_function(FunctionId id);
  LabelId of_thread(ThreadId id);
  LabelId of_ending(Ending ending);

  const Label& operator[](LabelId id) const { return labels_[id]; }
  const std::vector<Label>& all() const { return labels_; }
  std::vector<LabelId> by_name() const;  // all of them, in byte order

 private:
  struct Slice {
    uint32_t start = 0;
    uint32_t size = 0;
  };

  static uint64_t key(const Label& label);
  LabelId intern(Label::Kind kind, ModuleId module, std::string_view name);

  const Profile& profile_;
  Style style_;
  std::vector<Label> labels_;
  IdTable<Label, key> index_;
  std::vector<LabelId> by_function_;  // these are no_id until first asked for
  std::vector<LabelId> by_thread_;
  std::map<Ending, LabelId> by_ending_;
  std::vector<Slice> by_frame_;
  std::vector<LabelId> of_frames_;
  std::vector<ModuleId> first_namesake_;  // by module
};

}  // namespace unspool::profile
