#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/file.h"
#include "support/file_bytes.h"
#include "target/procfs.h"
#include "target/runtimes/jit/jit_formats.h"

namespace unspool::target::jit {

// Where the files of processes are sought.
struct JitHost {
  Descriptor root;
  bool is_live = false;
  uint64_t start_unix_ns = 0;  // of the recording, if it is live
};

// Whether any of the sorted `addresses` lies in a function.
bool holds_any(uint64_t start, uint64_t size, std::span<const uint64_t> addresses);

// The perf map and the jitdump of one process, as that sees them.
class JitFiles {
 public:
  JitFiles(const JitHost& host, pid_t pid);

  // Opens those that have appeared, and notes how far the perf map has grown. `jitdump` is empty if none is mapped.
  void poll(const JitHost& host, const std::string& jitdump);

  bool has_jitdump() const { return bool(jitdump_); }

  // The functions that hold any of the sorted `addresses`, in the order in which they were generated, with times on the
  // host's clock. Nothing if there is no file that can be read. Their names last until release() or the next call.
  std::optional<std::vector<GeneratedFunction>> read(int64_t clock_offset_ns, std::span<const uint64_t> addresses);
  void release() { bytes_.reset(); }

 private:
  // The perf map had this size from the time of its last write. The poll before found it smaller.
  struct Growth {
    uint64_t size = 0;
    uint64_t previous_poll_ns = 0;
    uint64_t written_ns = 0;
  };

  void open_perf_map(const Descriptor& root);
  void date_lines(std::string_view text, std::vector<GeneratedFunction>& functions) const;

  ProcessFacts process_;
  Descriptor root_;  // if that is not the host's
  Descriptor perf_map_;
  Descriptor jitdump_;
  std::vector<Growth> growth_;
  uint64_t last_poll_ns_ = 0;  // only on a live host
  std::unique_ptr<FileBytes> bytes_;
};

}  // namespace unspool::target::jit
