#pragma once

// What is known of a file that is sought, and the check that a candidate is that file.

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "binary/binary.h"

namespace unspool::binary {

// The CRC-32 in a .gnu_debuglink.
struct Checksum {
  uint32_t value = 0;
};

// A mapping of a process on this machine.
struct LiveMapping {
  uint64_t inode = 0;
  uint32_t generation = 0;  // of the inode; 0 if unknown
  uint64_t mapped_ns = 0;   // on the monotonic clock; 0 if unknown
  std::function<bool()> is_still_mapped;
  std::function<bool(const struct stat&)> is_loaded;  // if so, the file is checked but not loaded again
};

// A mapping in a recording, which may come from another machine.
struct RecordedMapping {
  uint64_t inode = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  std::optional<uint16_t> machine;
  uint64_t recording_unix_ns = 0;  // when the recording was written
  bool is_from_another_system = false;
};

enum class Contents : uint8_t { code, dwarf, symbols, any };

struct WantedFile {
  Contents contents = Contents::code;
  std::string path;
  std::string build_id;                                                            // in hex
  std::variant<std::monostate, Checksum, LiveMapping, RecordedMapping> otherwise;  // counts only without a build id

  Root root;                            // in which `path` was given
  std::vector<std::string> proc_links;  // such as /proc/PID/exe, which lead even to a deleted file
  std::vector<Root> other_roots;
};

// A place where the file may be.
struct Candidate {
  enum class Kind : uint8_t { own_root, sysroot, proc_link, by_build_id, other };

  RootedPath location;
  Kind kind = Kind::other;
};

// The first two accept a candidate. Of the reasons to reject one, the most informative come first.
enum class Match : uint8_t {
  same,
  unchecked,  // nothing shows that it differs
  no_memory,
  is_32_bit,
  foreign_link,
  other_build,
  changed,  // there is no build id, and something else differs
  cut_short,
  unreadable,
  missing,
};

struct FoundFile {
  Match match = Match::missing;
  std::string path;  // of the candidate that `match` is about

  // The rest is set only if that was accepted.
  std::shared_ptr<Binary> binary;  // for Contents::code
  std::optional<ElfFile> file;     // for other contents
  Descriptor descriptor;
  struct stat status = {};

  explicit operator bool() const { return match <= Match::unchecked; }
};

FoundFile open_candidate(const Candidate& candidate, const WantedFile& wanted);

// Empty unless the rejected file may have been the right one.
std::string why_not_read(const FoundFile& found);

// perf cuts a build id at 20 bytes, and once padded shorter ones with zeros. An id also matches that form of itself.
std::string padded_build_id(std::string build_id);
bool is_same_build(const std::string& one, const std::string& other);

}  // namespace unspool::binary
