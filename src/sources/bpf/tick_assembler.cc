#include "sources/bpf/tick_assembler.h"

#include <bpf/bpf.h>

#include <algorithm>
#include <utility>

#include "target/procfs.h"

namespace unspool::sources {

void publish_tick_layout(const BpfObject& object, pid_t pid, const TickLayout& layout) {
  const ProgramImage program = {target::read_stat_field(pid, target::StatField::start_of_stack),
                                target::read_stat_field(pid, target::StatField::start_of_code)};
  if (program.start_of_stack != 0)
    bpf_map_update_elem(object.map_descriptor("tick_layouts"), &program, &layout, BPF_ANY);
}

void TickAssembler::add(const TickHeader& header) {
  if (header.page == objects_page) {
    const auto& message = reinterpret_cast<const ObjectsMessage&>(header);
    for (int i = 0; i < objects_per_page; ++i) {
      const Region object =
          Region{message.bytes, sizeof message.bytes}.from(message.offsets[i], message.objects[i].size);
      copy_.objects.push_back({nullptr, object.size, message.objects[i].address});
      bytes_.insert(bytes_.end(), object.data, object.data + object.size);
    }
    return;
  }
  if (header.page == first_frames_page) clear();
  const auto& message = reinterpret_cast<const FramesMessage&>(header);
  copy_.runtime = static_cast<TickRuntime>(header.runtime);
  copy_.is_whole = header.last_step == cursor_at_end;
  copy_.frames.insert(copy_.frames.end(), message.frames,
                      message.frames + std::min<int>(header.frame_count, frames_per_page));
}

target::TickCopy TickAssembler::result() const {
  target::TickCopy copy = copy_;
  const uint8_t* data = bytes_.data();
  for (Region& object : copy.objects) object.data = std::exchange(data, data + object.size);
  return copy;
}

void TickAssembler::clear() {
  copy_.runtime = tick_of_none;
  copy_.is_whole = false;
  copy_.frames.clear();
  copy_.objects.clear();
  bytes_.clear();
}

}  // namespace unspool::sources
