#include <functional>
#include <memory>

#include "capture/thread_stacks.h"
#include "cli/command.h"
#include "report/report.h"
#include "support/failure.h"
#include "symbols/frame_namer.h"

namespace unspool::cli {

Action define_stack(Command command) {
  auto pid = std::make_shared<uint64_t>();
  command.number("PID", " ", *pid, 1, INT32_MAX, "A running process");
  command.examples("  unspool stack 1234");

  return [pid] {
    if (*pid == 0) throw Failure("name a process, as in 'unspool stack 1234'");
    symbols::FrameNamer namer;
    const auto name_frames = std::bind_front(&symbols::FrameNamer::name_new_frames, &namer);
    report::print_thread_listing(capture::take_thread_stacks(static_cast<pid_t>(*pid), name_frames), stdout);
    return exit_success;
  };
}

}  // namespace unspool::cli
