#pragma once

#include <cstdint>
#include <unordered_map>

#include "profile/builder.h"
#include "store/agent_file/local_store.h"

namespace unspool::store {

// The stacks of one window after another as a profile, for a reader that needs each window whole. It keeps what earlier
// windows have added. It reads the chapter again only if it has started in the middle or outgrown its bound, and then
// for many windows at once.
class ChapterCache {
 public:
  // The bound is in units of some 32 bytes. What one window needs is kept in any case.
  explicit ChapterCache(size_t most_units = 1 << 17) : most_units_(most_units) {}

  // True if the profile has started again, with other ids.
  bool load(LocalStore& store, const LocalStore::Window& window);

  // Its stack and ending, for a key of the loaded window.
  profile::Sample sample_of(uint64_t key) const;

  // Its frames may be given other names.
  profile::Builder& builder() { return tables_.builder; }

  // Whether another window of this chapter would have it read again.
  bool is_full() const { return units_ > gathered_units_ + most_units_; }

  size_t rereadings() const { return rereadings_; }

 private:
  struct Entry {
    profile::StackId stack = profile::no_id;
    Ending ending = Ending::not_recorded;
  };

  struct Tables {
    profile::Builder builder;
    std::unordered_map<uint64_t, profile::ModuleId> modules;
    std::unordered_map<uint64_t, Entry> stacks;
    bool lacks_rows = false;
    size_t counted_functions = 0;
    size_t name_bytes = 0;  // of those
  };

  void add(const Rows& rows);
  void add(const StackRow& row);
  profile::ModuleId module(uint64_t key);
  void count_units();

  size_t most_units_;
  Tables tables_;
  uint64_t chapter_ = 0;
  size_t units_ = 0;
  size_t gathered_units_ = 0;
  size_t rereadings_ = 0;
};

}  // namespace unspool::store
