#pragma once

// An annotation while it is made: its rows know their frames, so that they can be weighed again once they are folded.

#include <compare>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/annotate/annotation.h"

namespace unspool::report {

// A line of one function. Its text belongs to the profile or to a listing.
struct Place {
  std::string_view file;  // empty if unknown
  uint32_t line = 0;
  std::string_view function;

  auto operator<=>(const Place&) const = default;
};

// Which of the samples that have a frame count for a row.
struct FrameUse {
  enum class Part : uint8_t {
    all,
    all_as_total,  // the frame is in a call that is inlined in the row
    innermost,     // those in which the frame is innermost
    others,
  };

  FrameId frame = 0;
  Part part = Part::all;
};

struct DraftRow : AnnotatedRow {
  std::vector<FrameUse> uses;
  std::vector<Place> places;  // from the annotated function inwards
  uint64_t own_weight = 0;    // of the samples that end in its code, inlined calls included
  bool is_indirect_call = false;
};

struct DraftSection {
  std::string title;
  std::vector<DraftRow> rows;
  DraftRow whole;  // stands for them all
};

struct Draft {
  NameId function = 0;
  ModuleId module = 0;
  std::vector<FrameId> frames;  // that have samples, and are in the function really or by inlining; hottest first
  DraftRow whole;
  std::vector<DraftSection> files;
  std::vector<DraftSection> copies;  // of its machine code
  bool has_bare_addresses = false;   // some frames are in no listed code
};

}  // namespace unspool::report
