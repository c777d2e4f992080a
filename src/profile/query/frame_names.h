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

using NameId = uint32_t;

// What a report shows for a frame, or for the thread or group and the reason that precede a stack's frames.
struct FrameName {
  enum class Role : uint8_t { function, thread, incomplete };

  Role role = Role::function;
  ModuleId module = no_id;             // the first with its file name, so that two builds compare
  std::string text;                    // printable, never empty
  FrameKind kind = FrameKind::marker;  // of the frames that have it
};

// A function that a frame is in, really or by inlining.
struct SourceLine {
  NameId name = 0;
  FunctionId function = no_id;
  FileId file = no_id;
  uint32_t line = 0;  // 0 if unknown
};

// Interns the names of frames. Reports merge frames that have the same FrameName.
class FrameNames {
 public:
  enum class Style : uint8_t {
    full,
    folded,  // a name is its text alone, in which ';' has become ':'
  };

  explicit FrameNames(const Profile& profile, Style style = Style::full);

  // The function that was really called, then the calls inlined in it. Never empty; it lasts until the next call.
  std::span<const NameId> of_frame(FrameId id);
  std::vector<SourceLine> lines_of(FrameId id);  // the same, with where the frame is in each
  NameId of_function(FunctionId id);
  NameId of_thread(ThreadId id);
  NameId of_group(ThreadId id);  // the first level of a tree; no_id if there is none
  NameId of_ending(Ending ending);

  const FrameName& operator[](NameId id) const { return names_[id]; }
  const std::vector<FrameName>& all() const { return names_; }
  std::vector<NameId> by_name() const;  // all of them, in byte order

 private:
  struct Slice {
    uint32_t start = 0;
    uint32_t size = 0;
  };

  static uint64_t key(const FrameName& name);
  NameId intern(FrameName::Role role, ModuleId module, std::string_view text);

  const Profile& profile_;
  Style style_;
  std::vector<FrameName> names_;
  IdTable<FrameName, key> index_;
  std::vector<NameId> by_function_;  // these are no_id until first asked for
  std::vector<NameId> by_thread_;
  std::vector<NameId> by_group_;  // by thread
  std::map<Ending, NameId> by_ending_;
  std::vector<Slice> by_frame_;
  std::vector<NameId> of_frames_;
  std::vector<ModuleId> first_namesake_;  // by module
};

}  // namespace unspool::profile
