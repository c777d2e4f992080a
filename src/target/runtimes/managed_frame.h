#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace unspool::target {

enum class Language : uint8_t { python, java, javascript };

struct ManagedCall {
  std::string function;
  std::string file;         // empty if it has no source
  uint32_t first_line = 0;  // of the function
  uint32_t line = 0;        // 0 if it is not known
};

// A frame as its runtime describes it.
struct ManagedFrame {
  enum class Kind : uint8_t {
    function,
    stub,    // generated code that is no function of the program; its one call has its name
    unread,  // the place of frames that could not be read; it has no calls
  };

  Language language = Language::python;
  Kind kind = Kind::function;
  std::vector<ManagedCall> calls;  // the innermost first; all but the last are inlined
  std::string note;                // for the user: why it is unread, or what is approximate in it
  uint64_t key = 0;                // a hash of all but the note, the same on every machine
};

// Keeps one of each frame, for as long as its runtime lives.
class ManagedFrames {
 public:
  explicit ManagedFrames(Language language) : language_(language) {}

  // These never give null. Past a limit on the memory of them all, a new frame is an unread one.
  // A note or a reason is a clause in lower case, such as "the process had ended".
  const ManagedFrame* function(std::vector<ManagedCall> calls, std::string note = "");
  const ManagedFrame* stub(std::string name);
  const ManagedFrame* unread(std::string reason);

 private:
  const ManagedFrame* keep(ManagedFrame frame);

  Language language_;
  uint64_t bytes_ = 0;
  std::unordered_map<uint64_t, ManagedFrame> frames_;
};

}  // namespace unspool::target
