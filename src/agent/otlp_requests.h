#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "agent/stored_frame_namer.h"
#include "profile/otlp/attributes.h"
#include "store/agent_file/chapter_cache.h"

namespace unspool::agent {

// Stands alone, and holds one window or a part of one.
struct OtlpRequest {
  std::string body;
  uint32_t time = 0;     // of its window
  uint64_t samples = 0;  // of CPU time, as the store counts them
  bool has_waits = false;
};

// Makes requests of a store's windows, which are best given in their order.
class OtlpRequestMaker {
 public:
  // None for a window without samples. A request ends with the sample that takes it to `most_bytes`.
  std::deque<OtlpRequest> make(store::LocalStore& store, const store::LocalStore::Window& window, size_t most_bytes);

  bool is_chapter_too_long() const { return chapter_.is_full(); }

 private:
  profile::otlp::Attributes resource_of(const store::SampleRow& row) const;

  profile::otlp::Resources resources_;
  store::ChapterCache chapter_;
  StoredFrameNamer namer_;
  std::optional<uint64_t> last_old_window_;  // later ones are this agent's, and have the names in their binaries
};

}  // namespace unspool::agent
