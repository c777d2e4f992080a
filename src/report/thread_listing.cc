#include <fmt/core.h>

#include "report/labels.h"
#include "report/output.h"
#include "report/report.h"
#include "support/text.h"

namespace unspool::report {

void print_thread_listing(const profile::Profile& profile, std::FILE* out) {
  Labels labels(profile);
  for (const profile::Sample& sample : profile.samples) {
    const profile::Thread& thread = profile.threads[sample.thread];
    put(out, fmt::format("{}Thread {} ({})\n", &sample == profile.samples.data() ? "" : "\n", thread.tid,
                         printable(thread.name)));
    size_t depth = 0;
    for (profile::StackId id = sample.stack; id != profile::no_id; id = profile.stacks[id].callers) {
      const profile::Stack& stack = profile.stacks[id];
      const profile::Frame& frame = profile.frames[stack.frame];
      const char* doubt =
          stack.method == Method::frame_pointer ? ", guessed" : (stack.method == Method::code ? ", derived" : "");
      put(out,
          fmt::format("  #{:<3} {}  ({}+{:#x}{})\n", depth++, printable(labels[labels.of_frame(stack.frame)[0]].name),
                      printable(base_name(profile.modules[frame.module].path)), frame.offset, doubt));
    }
    if (sample.ending != Ending::complete) put(out, fmt::format("  [incomplete: {}]\n", describe(sample.ending)));
  }
}

}  // namespace unspool::report
