#include "library/crash/report.h"

#include <sys/prctl.h>
#include <unspool/unspool.h>

#include "library/crash/scratch.h"
#include "library/crash/signal_names.h"
#include "library/system.h"

namespace unspool::library {
namespace {

struct Collection {
  KeptFrames& frames;
  bool skips_next;
};

int keep_frame(const unspool_frame* frame, void* data) {
  Collection& collection = *static_cast<Collection*>(data);
  if (!collection.skips_next) collection.frames.add(*frame);
  collection.skips_next = false;
  return 0;
}

[[gnu::noinline]] void add_signal(Line& line, const siginfo_t& signal) {
  line.text(signal_name(signal.si_signo));
  if (signal.si_code == unknown_signal_code) return;
  line.text(" (");
  if (const char* code = signal_code_name(signal.si_signo, signal.si_code)) {
    line.text(code);
  } else {
    const int64_t number = signal.si_code;
    line.text(number < 0 ? "-" : "").decimal(number < 0 ? -number : number);
  }
  line.text(")");
  const bool has_address =
      signal.si_code > 0 && signal.si_code != SI_KERNEL && signal.si_signo != SIGABRT && signal.si_signo != SIGSYS;
  if (has_address) line.text(" at address 0x").hex(address_of(signal.si_addr));
}

[[gnu::noinline]] void add_thread(Line& line) {
  char name[17] = {};
  system_call(SYS_prctl, PR_GET_NAME, address_of(name));
  line.text("thread ").decimal(system_call(SYS_gettid)).text(" (").text(name);
  line.text(") of process ").decimal(system_call(SYS_getpid));
}

void add_frame(Scratch& scratch, uint64_t depth) {
  const unspool_frame& frame = scratch.frames.at(depth);
  const unspool_symbol& symbol = scratch.symbol;
  Line& line = scratch.line;
  // A return address may lie just past the function that made the call.
  const uint64_t back = frame.interrupted != 0 ? 0 : 1;
  const bool has_module = scratch.symbolizer.describe(address_of(frame.pc) - back, scratch.symbol);
  line.text("  #").decimal(depth).text(" 0x").hex(address_of(frame.pc), 16).text(" ");
  if (symbol.name[0] != '\0') {
    line.text(symbol.name).text("+0x").hex(symbol.name_offset + back);
  } else {
    line.text("??");
  }
  if (has_module) {
    line.text(" in ").text(symbol.module[0] != '\0' ? symbol.module : "??").text("+0x").hex(symbol.offset + back);
  }
  if (symbol.build_id_size != 0) line.text(" build-id ");
  for (uint64_t i = 0; i < symbol.build_id_size; ++i) line.hex(symbol.build_id[i], 2);
  if (frame.interrupted != 0) line.text(" [interrupted]");
  if (frame.method == UNSPOOL_METHOD_CODE) line.text(" [derived]");
  if (frame.method == UNSPOOL_METHOD_FRAME_POINTER) line.text(" [guessed]");
}

[[gnu::noinline]] void write_frames(Output& output, Scratch& scratch, unspool_end end) {
  const uint64_t left_out = scratch.frames.left_out();
  for (uint64_t depth = 0; depth < scratch.frames.count() && output.error() == 0; ++depth) {
    if (depth == KeptFrames::innermost && left_out != 0) {
      output.write(scratch.line.text("  ... ").decimal(left_out).text(" frames left out"));
      depth += left_out;
    }
    add_frame(scratch, depth);
    output.write(scratch.line);
  }
  if (end != UNSPOOL_END_COMPLETE)
    output.write(scratch.line.text("  [incomplete: ").text(unspool_end_name(end)).text("]"));
}

}  // namespace

void write_crash_report(const Destination& destination, const siginfo_t& signal, const void* ucontext) {
  const ClaimedScratch scratch;
  if (!scratch) return;
  Output output(destination);
  add_signal(scratch->line.text("unspool: "), signal);
  add_thread(scratch->line.text(" in "));
  output.write(scratch->line);
  if (output.error() != 0) return;
  Collection collection = {scratch->frames, ucontext == nullptr};
  write_frames(output, *scratch, unspool_walk(ucontext, keep_frame, &collection));
}

}  // namespace unspool::library

// Without a context, the walk's first frame is this function's own.
extern "C" [[gnu::noinline]] int unspool_write_backtrace(int fd, const void* ucontext) {
  using namespace unspool::library;
  const ClaimedScratch scratch;
  if (!scratch) return ENOMEM;
  Output output(Destination::of(fd));
  add_thread(scratch->line.text("unspool: stack of "));
  output.write(scratch->line);
  Collection collection = {scratch->frames, ucontext == nullptr};
  write_frames(output, *scratch, unspool_walk(ucontext, keep_frame, &collection));
  return output.error();
}
