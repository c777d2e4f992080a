#pragma once

// A profile in memory. An id is an index into the vector of its kind, and a row refers only to earlier rows.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/run.h"
#include "unwind/outcome.h"

namespace unspool::profile {

using ModuleId = uint32_t;
using FileId = uint32_t;
using FunctionId = uint32_t;
using LocationId = uint32_t;
using FrameId = uint32_t;
using StackId = uint32_t;
using ThreadId = uint32_t;
using LabelKeyId = uint32_t;

constexpr uint32_t no_id = UINT32_MAX;
constexpr uint32_t deepest_inlining = 256;
constexpr const char* generated_code_path = "[jit]";
constexpr const char* python_path = "[python]";
constexpr const char* java_path = "[java]";
constexpr const char* javascript_path = "[javascript]";
constexpr const char* no_grouping = "none";

enum class ModuleKind : uint8_t {
  file = 0,       // an ELF file or the vDSO; offsets are file offsets
  kernel = 1,     // offsets are addresses
  anonymous = 2,  // in no file; offsets are addresses or, in a runtime's module, hashes of names and lines
};

// Code in a file, and the address that it was linked at. Debug data knows only addresses.
struct Segment {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t address = 0;
};

struct Module {
  ModuleKind kind = ModuleKind::file;
  std::string path;               // or a name in brackets, such as "[vdso]", "[kernel]", "[jit]" or "[unknown]"
  std::string build_id;           // in hex; empty if it has none
  std::vector<Segment> segments;  // empty if the file was not at hand

  // Whether its build id leads to its files. The kernel's vDSO has one, but is in no package.
  bool can_be_named_later() const { return kind == ModuleKind::file && !build_id.empty() && !path.starts_with('['); }
};

// Several may have one name: the static functions of two files, for instance.
struct Function {
  ModuleId module = 0;
  std::string name;     // demangled, or "module+0xSTART"; any bytes
  std::string symbol;   // the compiler's own name for it. This and what follows come from debug data, if there is any.
  FileId file = no_id;  // where it is declared
  uint32_t line = 0;

  bool operator==(const Function&) const = default;
};

// A line of source, in one copy of its function.
struct SourceLocation {
  FunctionId function = 0;
  FileId file = no_id;
  uint32_t line = 0;              // 0 if the code belongs to no one line
  uint32_t discriminator = 0;     // as DWARF has it
  LocationId inlined_at = no_id;  // the call that this copy stands for

  bool operator==(const SourceLocation&) const = default;
};

enum class FrameKind : uint8_t {
  native,
  kernel,
  generated,  // machine code in no file, whose runtime is not known
  python,
  java,
  javascript,
  marker,  // no known code, as in "[unknown]", "[missing caller]" and "[unsampled]"
  wait,    // only in a report: the last frame of a wait, which is named after its event
};

// Whether its runtime has named it, with its file and line.
constexpr bool is_managed(FrameKind kind) {
  return kind == FrameKind::python || kind == FrameKind::java || kind == FrameKind::javascript;
}

struct Frame {
  ModuleId module = 0;
  uint64_t offset = 0;          // for a caller, of the last byte of its call instruction
  FunctionId function = no_id;  // the one that was really called; no_id until names are attached
  LocationId location = no_id;  // the innermost, if there is debug data; its outermost is in `function`
  FrameKind kind = FrameKind::native;
  uint32_t generation = 0;  // tells apart the functions that had this address at different times
};

// Stacks form a tree: a stack is its innermost frame and the stack of its callers.
struct Stack {
  StackId callers = no_id;
  FrameId frame = 0;
  Method method = Method::context;
  bool is_late = false;  // read from the thread's memory after the sample, because its copy ended too soon

  bool operator==(const Stack&) const = default;
};

// A thread under one name. It gets a new row when it is renamed or runs another program, and in a report for each group
// that its samples are in.
struct Thread {
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string name;
  std::string executable;  // the path of its process's program, if that is known
  std::string command;     // its process's command line, if that is known
  std::string group;       // only in a report: what its samples are listed under, if that is not its name

  bool operator==(const Thread&) const = default;
};

struct LabelKey {
  std::string name;
  Unit unit = Unit::count;
};

// A fact about one sample.
struct Label {
  LabelKeyId key = 0;
  uint64_t value = 0;  // for text, an index into the profile's strings
};

struct Sample {
  uint64_t time_ns = 0;  // since the recording began; stored to the microsecond
  ThreadId thread = 0;
  StackId stack = no_id;  // no_id: the sample has no frame at all
  Ending ending = Ending::complete;
  uint8_t label_count = 0;
  EventId event = 0;
  uint32_t first_label = 0;
  uint64_t count = 1;   // of the samples that it stands for; 0 for a weight that could not be sampled
  uint64_t weight = 1;  // of them all, in the event's unit. Shares are of this.
};

enum class Comparison : uint8_t {
  amounts,
  shares,
  rates,  // amounts for each second that a host was watched; both runs have a coverage
};

// Another recording, to compare with. Its samples refer to the rows of the profile that holds it.
struct Baseline {
  Run run;
  std::vector<Sample> samples;
  Comparison comparison = Comparison::amounts;
};

// What was sampled while the slow calls of a trace ran.
struct WithinCalls {
  std::vector<Sample> ticks;
  std::vector<Sample> waits;
};

struct Profile {
  Run run;
  std::vector<Module> modules;
  std::vector<std::string> files;  // of source
  std::vector<Function> functions;
  std::vector<SourceLocation> locations;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<Thread> threads;
  std::vector<LabelKey> label_keys;
  std::vector<std::string> strings;
  std::vector<Label> labels;  // a run of them belongs to each sample
  std::vector<Sample> samples;
  // Only for a sink: samples that hold for now, in place of those that it was last given in this way.
  std::optional<std::vector<Sample>> provisional;
  // Only in a report; never stored.
  std::optional<Baseline> base;
  std::string grouped_by;  // as the user has asked: "thread", "process", "module", "none" or a label's name
  std::optional<WithinCalls> within_calls;  // if `samples` are calls, and these were sampled

  std::span<const Label> labels_of(const Sample& sample) const {
    return std::span(labels).subspan(sample.first_label, sample.label_count);
  }
};

// The location in the function that was really called, past any calls inlined in it. no_id stays no_id.
inline LocationId outermost_location(const Profile& profile, LocationId id) {
  while (id != no_id && profile.locations[id].inlined_at != no_id) id = profile.locations[id].inlined_at;
  return id;
}

}  // namespace unspool::profile
