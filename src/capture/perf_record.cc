#include "capture/perf_record.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <bit>
#include <string_view>

#include "arch/architectures.h"
#include "base/cursor.h"
#include "support/text.h"

namespace unspool::capture {
namespace {

constexpr uint16_t misc_build_id = 1 << 14;  // PERF_RECORD_MISC_MMAP_BUILD_ID, which older headers lack

class RecordParser {
 public:
  RecordParser(const Region& record, const RecordLayout& layout)
      : cursor_(record), layout_(layout), header_(cursor_.read<perf_event_header>()) {}

  ParsedRecord parse() {
    if (header_.type != PERF_RECORD_SAMPLE) read_trailer();
    switch (header_.type) {
      case PERF_RECORD_SAMPLE: read_sample(); break;
      case PERF_RECORD_MMAP2: read_mapping(); break;
      case PERF_RECORD_COMM:
        read_thread();
        event().what = Renamed{std::string(read_text()), (header_.misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
        break;
      case PERF_RECORD_FORK: event().what = read_task(); break;
      case PERF_RECORD_EXIT:
        read_task();
        event().what = Exited{};
        break;
      case PERF_RECORD_SWITCH:
      case PERF_RECORD_SWITCH_CPU_WIDE: event().what = kind_of_switch(); break;
      case PERF_RECORD_LOST: cursor_.u64(); [[fallthrough]];
      case PERF_RECORD_LOST_SAMPLES: event().what = Lost{cursor_.u64()}; break;
      default: break;
    }
    if (!cursor_.ok()) event().what = {};
    return std::move(result_);
  }

 private:
  Event& event() { return result_.event; }
  bool has(uint64_t field) const { return (layout_.sample_type & field) != 0; }
  uint64_t word_if(uint64_t field) { return has(field) ? cursor_.u64() : 0; }

  void read_trailer() {
    constexpr uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const Region body = cursor_.take(cursor_.remaining() - uint64_t{8} * std::popcount(layout_.sample_type & fields));
    if (has(PERF_SAMPLE_TID)) read_thread();
    event().time_ns = word_if(PERF_SAMPLE_TIME);
    if (cursor_.ok()) cursor_ = Cursor(body);
  }

  void read_thread() {
    event().pid = cursor_.u32();
    event().tid = cursor_.u32();
  }

  Switched kind_of_switch() const {
    if ((header_.misc & PERF_RECORD_MISC_SWITCH_OUT) == 0) return Switched::in;
    return (header_.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0 ? Switched::preempted : Switched::blocked;
  }

  Forked read_task() {
    Forked forked;
    event().pid = cursor_.u32();
    forked.parent_pid = cursor_.u32();
    event().tid = cursor_.u32();
    forked.parent_tid = cursor_.u32();
    return forked;
  }

  std::string_view read_text() {
    const Region text = cursor_.zero_terminated();
    return {reinterpret_cast<const char*>(text.data), text.size};
  }

  void read_mapping() {
    read_thread();
    process::MappingInfo& mapping = event().what.emplace<Mapped>().mapping;
    mapping.start = cursor_.u64();
    mapping.end = mapping.start + cursor_.u64();
    mapping.offset = cursor_.u64();
    Cursor identity(cursor_.take(24));
    if ((header_.misc & misc_build_id) != 0) {
      const Region id = identity.take(identity.u32() & 0xff);
      mapping.build_id = to_hex({id.data, id.size});
    } else {
      identity.skip(8);  // the device
      mapping.inode = identity.u64();
    }
    cursor_.skip(8);  // protection and flags
    mapping.executable = (header_.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
    mapping.set_path(read_text());
  }

  void read_sample() {
    Sampled& sample = event().what.emplace<Sampled>();
    sample.in_kernel = (header_.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    result_.source_id = word_if(PERF_SAMPLE_IDENTIFIER);
    word_if(PERF_SAMPLE_IP);
    if (has(PERF_SAMPLE_TID)) read_thread();
    event().time_ns = word_if(PERF_SAMPLE_TIME);
    for (const uint64_t unused :
         {PERF_SAMPLE_ADDR, PERF_SAMPLE_ID, PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD}) {
      word_if(unused);
    }
    if (has(PERF_SAMPLE_CALLCHAIN)) read_call_chain(sample);
    if (has(PERF_SAMPLE_REGS_USER)) read_registers(sample.user);
    if (has(PERF_SAMPLE_STACK_USER)) read_stack(sample.user);
  }

  void read_call_chain(Sampled& sample) {
    const uint64_t count = cursor_.u64();
    sample.kernel_frames.reserve(std::min(count, cursor_.remaining() / 8));
    uint64_t context = 0;
    for (uint64_t i = 0; i < count && cursor_.ok(); ++i) {
      const uint64_t entry = cursor_.u64();
      if (entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX)) {
        context = entry;
      } else if (context == static_cast<uint64_t>(PERF_CONTEXT_KERNEL)) {
        sample.kernel_frames.push_back(entry);
      }
    }
  }

  void read_registers(process::Snapshot& user) {
    const uint64_t abi = cursor_.u64();
    if (abi == PERF_SAMPLE_REGS_ABI_NONE) return;
    const uint64_t mask = layout_.user_register_mask;
    const Region values = cursor_.take(uint64_t{8} * std::popcount(mask)).moved_to(0);
    visit_architecture(layout_.machine, [&]<class Arch>(Arch) {
      for (unsigned number = 0; number < Arch::register_count; ++number) {
        const uint64_t bit = uint64_t{1} << Arch::perf_numbers[number];
        user.registers[number] = 0;
        if ((mask & bit) != 0 && values.read(uint64_t{8} * std::popcount(mask & (bit - 1)), user.registers[number])) {
          user.known |= uint64_t{1} << number;
        }
      }
      user.pc = user.registers[Arch::pc];
      user.stack.address = user.registers[Arch::sp];
    });
    user.machine = abi == PERF_SAMPLE_REGS_ABI_64 ? layout_.machine : uint16_t{EM_386};
  }

  void read_stack(process::Snapshot& user) {
    const Region requested = cursor_.take(cursor_.u64());
    if (!requested.empty()) user.stack = requested.from(requested.address, cursor_.u64()).moved_to(user.stack.address);
  }

  Cursor cursor_;
  const RecordLayout& layout_;
  perf_event_header header_;
  ParsedRecord result_;
};

}  // namespace

ParsedRecord parse_record(const Region& record, const RecordLayout& layout) {
  return RecordParser(record, layout).parse();
}

uint64_t user_register_mask(uint16_t machine) {
  uint64_t mask = 0;
  visit_architecture(machine, [&]<class Arch>(Arch) {
    for (const uint8_t number : Arch::perf_numbers) mask |= uint64_t{1} << number;
  });
  return mask;
}

}  // namespace unspool::capture
