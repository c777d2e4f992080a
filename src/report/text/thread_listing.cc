#include <fmt/core.h>

#include "profile/query/frame_names.h"
#include "profile/query/hot_lines.h"
#include "profile/query/runtime_frames.h"
#include "report/formats.h"
#include "support/text.h"

namespace unspool::report {
namespace {

std::string address_of(const Profile& profile, const Stack& stack) {
  const Frame& frame = profile.frames[stack.frame];
  const char* doubt =
      stack.method == Method::frame_pointer ? ", guessed" : (stack.method == Method::code ? ", derived" : "");
  const std::string offset = has_address(profile, frame) ? fmt::format("+{:#x}", frame.offset) : "";
  return printable(base_name(profile.modules[frame.module].path)) + offset + doubt;
}

void print_stack(const Profile& profile, StackId id, FrameNames& names, std::FILE* out) {
  for (size_t depth = 0; id != no_id; id = profile.stacks[id].callers) {
    const Stack& stack = profile.stacks[id];
    const std::vector<SourceLine> lines = names.lines_of(stack.frame);
    for (size_t i = lines.size(); i-- > 0;) {
      const auto& [name, function, file, line] = lines[i];
      put(out, fmt::format("  #{:<3} {}  ({}){}\n", depth++, names[name].text,
                           i > 0 ? "inlined" : address_of(profile, stack),
                           file != no_id ? "  " + file_and_line(profile.files[file], line) : ""));
    }
  }
}

}  // namespace

void print_thread_listing(const Profile& profile, std::FILE* out) {
  FrameNames names(profile);
  for (const Sample& sample : profile.samples) {
    const Thread& thread = profile.threads[sample.thread];
    put(out, fmt::format("{}Thread {} ({})\n", &sample == profile.samples.data() ? "" : "\n", thread.tid,
                         printable(thread.name)));
    print_stack(profile, sample.stack, names, out);
    if (sample.ending != Ending::complete) put(out, fmt::format("  [incomplete: {}]\n", describe(sample.ending)));
  }
}

}  // namespace unspool::report
