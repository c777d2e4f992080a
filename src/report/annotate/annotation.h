#pragma once

// Functions as lines of source and instructions, each with its weight. The terminal and the page show the same rows.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "profile/listing.h"
#include "profile/query/frame_names.h"
#include "profile/query/tally.h"
#include "report/formats.h"

namespace unspool::report {

// All text here is printable.
struct AnnotatedRow {
  enum class Kind : uint8_t {
    source,       // a line of the function itself
    inlined,      // a line of a function that is inlined in the row above it, one level further out
    instruction,  // or a sampled address, where the code cannot be read
    location,     // the line that the next instructions come from; it has no weight
    fold,         // stands for a stretch of cold rows
  };

  Kind kind = Kind::source;
  std::string position;  // a line number or an address
  std::string label;     // what we say of it, such as "parse.c:12 (next)" or "40 instructions"
  std::string code;      // source text or an instruction
  Tally tally;
};

struct AnnotatedSection {
  std::string unit;   // "Line" or "Address"
  std::string title;  // the file, or the function that holds the instructions
  std::vector<AnnotatedRow> rows;
};

// One function in one build of its module.
struct Annotation {
  NameId function = 0;
  ModuleId module = 0;
  Tally tally;
  std::vector<std::string> notes;
  std::vector<AnnotatedSection> sections;  // source files, then machine code; of each the hottest first
};

struct AnnotationOptions {
  ListCode list_code;
  bool reads_source = true;
  bool folds = true;
  size_t most_hot_rows = SIZE_MAX;    // among a function's lines, and among its instructions
  ListingLimits limits;               // for each module
  uint64_t deadline_ns = UINT64_MAX;  // on the monotonic clock; after it, no further module is begun
};

// In the order of `functions`, which have samples.
std::vector<Annotation> annotate(const Profile& profile, FrameNames& names, std::span<const NameId> functions,
                                 const AnnotationOptions& options);

// A function's weight for choosing what to annotate. Time in the kernel and waits count for the code that led to them.
struct OwnWeight {
  NameId function = 0;
  uint64_t alone = 0;
  uint64_t with_inlined = 0;
};

// Those that have any, in no order.
std::vector<OwnWeight> find_own_weights(const Profile& profile, FrameNames& names);

}  // namespace unspool::report
