#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "sources/probes/prober.h"
#include "sources/probes/uprobe_links.h"

namespace unspool::sources::probes {

// The uprobes of one process. The kernel keeps a probe in place only while the thread that it is tied to lives. So
// they are tied to the main thread, and if that ends before the others, each of those gets its own.
class ProcessUprobes {
 public:
  ProcessUprobes(pid_t pid, uint16_t generation, UprobeLinker& linker)
      : pid_(pid), generation_(generation), linker_(linker) {}
  ProcessUprobes(const ProcessUprobes&) = delete;
  ProcessUprobes& operator=(const ProcessUprobes&) = delete;
  ~ProcessUprobes();

  uint16_t generation() const { return generation_; }
  bool is_per_thread() const { return is_per_thread_; }
  bool has_functions() const { return has_functions_; }
  size_t return_count() const { return returns_.size(); }

  // These throw Failure. The first says whether any probe is new.
  bool add(std::span<const Probe> probes);
  void add_return(std::span<const Probe> probes);  // the first is at the return address
  void add_thread(pid_t tid);

  // Gives each thread probes of a new generation. The old ones must be kept until that is in force.
  void make_per_thread(uint16_t generation);

  void remove_thread(pid_t tid);
  void remove_return(uint64_t address, uint32_t function);

 private:
  using Key = std::tuple<const target::Module*, uint64_t, uint32_t>;  // with the offset, and the function or hook

  // Probes in one file that were added together.
  struct Group {
    Descriptor file;
    std::string name;
    std::vector<uint64_t> offsets;
    std::vector<ProbeCookie> cookies;
    std::map<pid_t, std::vector<Descriptor>> links;  // by the thread that they are tied to
    uint64_t return_address = 0;
  };

  static Key key_of(const Probe& probe);
  Group make_group(std::span<const Probe> probes);
  void link(Group& group, pid_t tid);
  void unlink(Group& group);
  template <class Visit>
  void for_each_group(Visit visit);

  const pid_t pid_;
  uint16_t generation_;
  UprobeLinker& linker_;
  bool is_per_thread_ = false;
  bool has_functions_ = false;
  std::set<Key> placed_;
  std::vector<Group> groups_;
  std::map<Key, Group> returns_;
};

}  // namespace unspool::sources::probes
