#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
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
  // All functions of a runtime are in one module, so they are told apart by where they are declared.
  std::string_view file;
  uint32_t line = 0;
};

// A function that a frame is in, really or by inlining.
struct SourceLine {
  NameId name = 0;
  FunctionId function = no_id;
  FileId file = no_id;
  uint32_t line = 0;  // 0 if unknown
};

// As "b/c.py" for 2 of "/a/b/c.py".
std::string_view last_names(std::string_view path, size_t count);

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
  NameId intern(FrameName wanted);  // which other names of this profile and style have made

  // Without its folders, except for those that tell a runtime's file from its namesakes.
  std::string_view file_name(std::string_view path) const;
  // The file name of a function's module. For a runtime's, that of its source, and its line if a namesake is there too.
  std::string origin_of(NameId id) const;
  bool has_managed_namesake(NameId id) const;

  const FrameName& operator[](NameId id) const { return names_[id]; }
  const std::vector<FrameName>& all() const { return names_; }
  std::vector<NameId> by_name() const;  // all of them, in byte order

 private:
  struct Slice {
    uint32_t start = 0;
    uint32_t size = 0;
  };

  static uint64_t key(const FrameName& name);
  NameId intern(FrameName::Role role, ModuleId module, std::string_view text, const Function* managed = nullptr);
  void index_managed_functions();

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
  std::vector<ModuleId> first_namesake_;                                            // by module
  std::map<std::string_view, std::string_view> managed_file_names_;                 // by path
  std::map<std::string, std::set<std::pair<std::string_view, uint32_t>>> managed_;  // by text: files and lines
};

}  // namespace unspool::profile
