// _Unwind_Backtrace() and the accessors that its callbacks use. Personality routines call the same accessors while an
// exception is thrown, with contexts of the program's own unwinder, and those calls are passed on to it.
//
// All are weak. Where libgcc is linked statically, its own definitions replace them together.

#include <cstdint>

#include "library/local_walk.h"
#include "library/shim/replaced_accessor.h"

using namespace unspool;
using namespace unspool::library;

namespace {

// The values of _Unwind_Reason_Code. <unwind.h> declares the functions with other types for each compiler.
enum Reason : int { no_reason = 0, fatal_phase1_error = 3, end_of_stack = 5 };

constexpr char signature = 0;

struct Context {
  const char* owner;  // &signature. Other unwinders' contexts start with an address or a register too.
  LocalWalk* walk;
  uint64_t depth;
  Frame frame;
};

using Trace = Reason (*)(Context*, void*);

struct TraceSink {
  Trace trace;
  void* data;
  LocalWalk* walk;
  uint64_t size = 0;
  uint64_t last_sp = 0;
  bool stopped = false;

  uint64_t count() const { return size; }
  uint64_t room() const { return stopped ? 0 : 1; }

  void add(const Frame& frame) {
    Context context = {&signature, walk, size++, frame};
    last_sp = frame.sp;
    stopped = trace(&context, data) != no_reason;
  }
};

bool is_ours(const Context* context) { return context->owner == &signature; }

template <class... Arguments>
uintptr_t pass_on(ReplacedAccessor& replaced, Context* context, Arguments... arguments) {
  auto* const function = replaced.find<uintptr_t(Context*, Arguments...)>(context);
  return function != nullptr ? function(context, arguments...) : 0;
}

uintptr_t register_value(Context& context, unsigned number) {
  if (context.frame.pc == 0) return 0;
  return context.walk->walker().registers_of(context.frame, context.depth).get_or_zero(number);
}

LiveCode::Function function_of(Context& context) {
  return context.walk->code().function_at(context.frame.instruction());
}

}  // namespace

// ACCESSOR(name, the value for a context of ours)
#define ACCESSOR(name, value)                                                  \
  [[gnu::visibility("default"), gnu::weak]] uintptr_t name(Context* context) { \
    constinit static ReplacedAccessor replaced(#name);                         \
    return is_ours(context) ? (value) : pass_on(replaced, context);            \
  }

// NOLINTBEGIN(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" {

// As libgcc does, it ends a whole stack with a frame whose address is 0.
[[gnu::used, gnu::flatten]] Reason unspool_local_unwind_backtrace(Trace trace, void* data, void* /*unused*/,
                                                                  void* /*unused*/, HostRegisters* caller) {
  LocalWalk walk(*caller, false);
  TraceSink sink = {trace, data, &walk};
  if (walk.walker().walk(sink) == Ending::complete && !sink.stopped) sink.add({.sp = sink.last_sp});
  return sink.stopped ? fatal_phase1_error : end_of_stack;
}

ACCESSOR(_Unwind_GetIP, context->frame.pc)
ACCESSOR(_Unwind_GetCFA, context->frame.sp)
ACCESSOR(_Unwind_GetRegionStart, function_of(*context).start)
ACCESSOR(_Unwind_GetLanguageSpecificData, function_of(*context).exception_table)
ACCESSOR(_Unwind_GetDataRelBase, 0)
ACCESSOR(_Unwind_GetTextRelBase, 0)

[[gnu::visibility("default"), gnu::weak]] uintptr_t _Unwind_GetIPInfo(Context* context, int* is_before_instruction) {
  constinit static ReplacedAccessor replaced("_Unwind_GetIPInfo");
  if (!is_ours(context)) return pass_on(replaced, context, is_before_instruction);
  *is_before_instruction = context->frame.interrupted ? 1 : 0;
  return context->frame.pc;
}

[[gnu::visibility("default"), gnu::weak]] uintptr_t _Unwind_GetGR(Context* context, int number) {
  constinit static ReplacedAccessor replaced("_Unwind_GetGR");
  return is_ours(context) ? register_value(*context, number) : pass_on(replaced, context, number);
}

}  // extern "C"
// NOLINTEND(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
