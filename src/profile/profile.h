#pragma once

// A profile in memory. An id is an index into the vector of its kind, and a row refers only to earlier rows.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "unwind/outcome.h"

namespace unspool::profile {

using ModuleId = uint32_t;
using FileId = uint32_t;
using FunctionId = uint32_t;
using LocationId = uint32_t;
using FrameId = uint32_t;
using StackId = uint32_t;
using ThreadId = uint32_t;

constexpr uint32_t no_id = UINT32_MAX;

constexpr uint32_t deepest_inlining = 256;

// The module of the frame that ends the stack of a blocked thread.
constexpr const char* off_cpu_path = "[off-cpu]";

// The thread, module and only frame of the samples that stand for CPU time which the engine could not sample.
constexpr const char* unsampled_path = "[unsampled]";

enum class ModuleKind : uint8_t {
  file = 0,       // an ELF file or the vDSO; offsets are file offsets
  kernel = 1,     // offsets are addresses
  anonymous = 2,  // generated code, or an address in no known mapping; offsets are addresses
};

// Code in a file, and the address that it was linked at. Debug data knows only addresses.
struct Segment {
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t address = 0;
};

struct Module {
  ModuleKind kind = ModuleKind::file;
  std::string path;               // or "[vdso]", "[kernel]", "[jit]", "[unknown]", "[off-cpu]"
  std::string build_id;           // in hex; empty if it has none
  std::vector<Segment> segments;  // empty if the file was not at hand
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
  uint32_t line = 0;           // 0 if the code belongs to no one line
  uint32_t discriminator = 0;  // as DWARF has it
  LocationId inlined_at = no_id;  // the call that this copy stands for

  bool operator==(const SourceLocation&) const = default;
};

struct Frame {
  ModuleId module = 0;
  uint64_t offset = 0;          // for a caller, of the last byte of its call instruction
  FunctionId function = no_id;  // the one that was really called; no_id until names are attached
  LocationId place = no_id;        // the innermost, if there is debug data; its outermost is in `function`
};

// Stacks form a tree: a stack is its innermost frame and the stack of its callers.
struct Stack {
  StackId callers = no_id;
  FrameId frame = 0;
  Method method = Method::context;
};

// A thread under one name. It gets a new row when it is renamed.
struct Thread {
  uint32_t pid = 0;
  uint32_t tid = 0;
  std::string name;
};

struct Sample {
  uint64_t time_ns = 0;  // since the recording began; stored to the microsecond
  ThreadId thread = 0;
  StackId stack = no_id;  // no_id: the sample has no frame at all
  Ending ending = Ending::complete;
  uint64_t count = 1;  // of sampling periods that it stands for: more for a wait, or a timer that overran
};

// All the calls of one function, with a sample or without.
struct TracedFunction {
  std::string name;
  uint64_t calls = 0;
  uint64_t returned = 0;           // the others were left by a throw or a longjmp, or had not ended
  uint64_t left_by_tail_call = 0;  // among those: their time lacks the callee's
  uint64_t total_ns = 0;
  uint64_t longest_ns = 0;
  std::map<uint32_t, uint64_t> histogram;  // of the calls that returned, by the buckets of profile/duration_buckets.h
};

// A recording whose samples are calls.
struct Trace {
  uint64_t slower_than_ns = 0;  // quicker calls have no sample
  uint64_t overhead_ns = 0;     // that the probes add to a call, of which about half is within its measured time
  bool has_times = true;        // otherwise only entries were probed
  std::vector<TracedFunction> functions;
};

// How the call that a sample stands for has ended. A sample may have none, in a recording that was cut off.
struct Call {
  uint64_t sample = 0;                  // among all those of the recording
  uint32_t function = 0;                // among the trace's
  std::optional<uint64_t> duration_ns;  // nothing if it did not return
  std::optional<uint64_t> off_cpu_ns;   // blocked or preempted; nothing if that is not known
};

// Facts about the recording as a whole.
struct Run {
  std::string target;  // the command line, or "pid N"
  std::string engine;
  std::string event;  // what was sampled, such as "cpu-clock"
  uint32_t frequency_hz = 0;
  uint64_t start_unix_ns = 0;
  uint64_t duration_ns = 0;
  uint64_t lost = 0;               // samples that the kernel or the recorder had to drop
  std::vector<std::string> notes;  // one sentence each, for the summary: what the profile lacks, and why
  std::optional<Trace> trace;
};

// Another recording, to compare with. Its samples refer to the rows of the profile that holds it.
struct Baseline {
  Run run;
  std::vector<Sample> samples;
};

struct Profile {
  Run run;
  std::vector<Module> modules;
  std::vector<std::string> files;  // of source
  std::vector<Function> functions;
  std::vector<SourceLocation> places;
  std::vector<Frame> frames;
  std::vector<Stack> stacks;
  std::vector<Thread> threads;
  std::vector<Sample> samples;
  std::vector<Call> calls;
  std::optional<Baseline> base;  // only in a report; never stored
};

}  // namespace unspool::profile
