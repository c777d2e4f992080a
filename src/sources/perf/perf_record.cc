#include "sources/perf/perf_record.h"

#include <sys/sysmacros.h>

#include <bit>
#include <string_view>

#include "sources/perf/unwound_chain.h"
#include "support/text.h"
#include "unwind/arch/architectures.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources {
namespace {

// Older headers lack these.
constexpr uint16_t misc_build_id = 1 << 14;
constexpr uint64_t branch_hardware_index = 1 << 17;
constexpr uint64_t branch_counters = 1 << 19;

using Status = ParsedRecord::Status;

class RecordParser {
 public:
  RecordParser(const Region& record, const RecordLayout& layout)
      : cursor_(record), layout_(layout), header_(cursor_.read<perf_event_header>()) {}

  ParsedRecord parse() {
    if (header_.type != PERF_RECORD_SAMPLE && layout_.has_trailer) read_trailer();
    switch (header_.type) {
      case PERF_RECORD_SAMPLE: read_sample(); break;
      case record_deferred_chain: read_deferred_chain(); break;
      case PERF_RECORD_MMAP:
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
      case PERF_RECORD_THROTTLE:
      case PERF_RECORD_UNTHROTTLE: result_.is_throttled = header_.type == PERF_RECORD_THROTTLE; [[fallthrough]];
      default:
        result_.status =
            header_.type != 0 && header_.type < record_deferred_chain ? Status::ignored : Status::unknown_type;
        return std::move(result_);
    }
    if (!cursor_.ok()) {
      event().what = {};
      result_.status = Status::damaged;
    }
    return std::move(result_);
  }

 private:
  Event& event() { return result_.event; }
  bool has(uint64_t field) const { return (layout_.sample_type & field) != 0; }
  uint64_t word_if(uint64_t field) { return has(field) ? cursor_.u64() : 0; }
  Region since(const Region& earlier) const {
    return earlier.from(earlier.address, earlier.size - cursor_.remaining());
  }

  Cursor take_words(uint64_t count, uint64_t words_each = 1) {
    if (count > cursor_.remaining()) cursor_.fail();  // so that the product cannot wrap
    return Cursor(cursor_.take(count * words_each * sizeof(uint64_t)));
  }

  // Those that a sample and a trailer share.
  void read_source() {
    if (has(PERF_SAMPLE_ID)) result_.source_id = cursor_.u64();
    word_if(PERF_SAMPLE_STREAM_ID);
    word_if(PERF_SAMPLE_CPU);
  }

  void read_trailer() {
    constexpr uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    const Region body = cursor_.take(cursor_.remaining() - uint64_t{8} * std::popcount(layout_.sample_type & fields));
    if (has(PERF_SAMPLE_TID)) read_thread();
    event().time_ns = word_if(PERF_SAMPLE_TIME);
    read_source();
    if (has(PERF_SAMPLE_IDENTIFIER)) result_.source_id = cursor_.u64();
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
    target::MappingInfo& mapping = event().what.emplace<Mapped>().mapping;
    mapping.mapped_ns = event().time_ns;
    mapping.start = cursor_.u64();
    mapping.end = mapping.start + cursor_.u64();
    mapping.offset = cursor_.u64();
    if (header_.type == PERF_RECORD_MMAP2) read_identity(mapping);
    mapping.executable = (header_.misc & PERF_RECORD_MISC_MMAP_DATA) == 0;
    const std::string_view path = read_text();
    if (event().pid == UINT32_MAX) {
      mapping.path = path;
    } else {
      mapping.set_path(path);
    }
  }

  void read_identity(target::MappingInfo& mapping) {
    Cursor identity(cursor_.take(24));
    if (layout_.may_have_build_ids && (header_.misc & misc_build_id) != 0) {
      const Region id = identity.take(identity.u32() & 0xff);
      mapping.build_id = to_hex({id.data, id.size});
    } else {
      const uint32_t major = identity.u32();
      mapping.device = makedev(major, identity.u32());
      mapping.inode = identity.u64();
      mapping.generation = static_cast<uint32_t>(identity.u64());
    }
    cursor_.skip(8);  // protection and flags
  }

  void read_deferred_chain() {
    DeferredChain& chain = event().what.emplace<DeferredChain>();
    chain.cookie = cursor_.u64();
    for (Cursor words = take_words(cursor_.u64()); !words.at_end();) chain.listed.frames.push_back({words.u64()});
  }

  void read_sample() {
    Sampled& sample = event().what.emplace<Sampled>();
    result_.source_id = word_if(PERF_SAMPLE_IDENTIFIER);
    const uint64_t pc = word_if(PERF_SAMPLE_IP);
    if (has(PERF_SAMPLE_TID)) read_thread();
    event().time_ns = word_if(PERF_SAMPLE_TIME);
    word_if(PERF_SAMPLE_ADDR);
    read_source();
    if (has(PERF_SAMPLE_PERIOD)) result_.period = cursor_.u64();
    if (has(PERF_SAMPLE_READ)) read_counters();

    const Region from_chain = cursor_.rest();
    if (has(PERF_SAMPLE_CALLCHAIN)) read_call_chain(sample);
    result_.call_chain = since(from_chain);
    const Region raw = has(PERF_SAMPLE_RAW) ? cursor_.take(cursor_.u32()) : Region();
    const Cursor branches = has(PERF_SAMPLE_BRANCH_STACK) ? take_branches() : Cursor();

    const Region from_registers = cursor_.rest();
    if (has(PERF_SAMPLE_REGS_USER)) read_registers(sample.user);
    if (has(PERF_SAMPLE_STACK_USER)) read_stack(sample);
    result_.user_state = since(from_registers);
    constexpr uint64_t fields_between = PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
                                        PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR;
    if (!has(fields_between)) sample.cgroup_id = word_if(PERF_SAMPLE_CGROUP);

    if (layout_.has_raw_wait) return read_raw_wait(raw, sample);

    const unsigned mode = header_.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    sample.in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    sample.user.has_run_instruction = mode == PERF_RECORD_MISC_USER &&
                                      (header_.misc & PERF_RECORD_MISC_EXACT_IP) != 0 && layout_.is_precise &&
                                      layout_.machine == EM_X86_64;
    if (sample.in_kernel && sample.kernel_frames.empty() && pc != 0) sample.kernel_frames.push_back(pc);
    choose_user_frames(sample, mode == PERF_RECORD_MISC_USER ? pc : 0, branches);
  }

  void read_raw_wait(const Region& raw, Sampled& sample) {
    if (cursor_.ok()) cursor_ = Cursor(raw);
    read_thread();
    result_.period = cursor_.u64();
    sample = {.source = StackSource::frame_pointers};
    read_call_chain(sample);
    sample.user.machine = layout_.machine;
    sample.user.pc = sample.listed.frames.empty() ? 0 : sample.listed.frames[0].address;
  }

  // `user_pc` is 0 unless the tick came in user mode.
  void choose_user_frames(Sampled& sample, uint64_t user_pc, Cursor branches) const {
    std::vector<target::StackFrame>& chain = sample.listed.frames;
    if (user_pc == 0) user_pc = chain.empty() ? sample.user.pc : chain[0].address;
    if (layout_.user_chain == StackSource::copy && has(PERF_SAMPLE_REGS_USER) && has(PERF_SAMPLE_STACK_USER)) return;

    sample.source = layout_.user_chain == StackSource::copy ? StackSource::leaf_only : layout_.user_chain;
    if (sample.source == StackSource::open_calls) {
      chain = {{user_pc}};
      for (; !branches.at_end(); branches.u64()) {
        chain.push_back({branches.u64()});
        const uint64_t callee = branches.u64();
        if (user_pc == 0) chain[0].address = user_pc = callee;
      }
      if (user_pc == 0) chain.clear();
    } else if (!chain.empty()) {
      user_pc = chain[0].address;  // a precise event's own pc lies a little earlier
    } else if (user_pc != 0) {
      chain.push_back({user_pc});
    }
    sample.user.pc = sample.user.pc != 0 ? sample.user.pc : user_pc;
    const bool has_user_mode = user_pc != 0 || sample.chain_cookie != 0 || sample.source == StackSource::leaf_only ||
                               sample.listed.ending != Ending::complete;
    if (has_user_mode && sample.user.machine == 0) sample.user.machine = layout_.machine;
  }

  // The times come before the values of a group, and after that of a single counter.
  void read_counters() {
    const auto selected = [&](uint64_t fields) { return std::popcount(layout_.read_format & fields); };
    const uint64_t times = selected(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    const bool is_group = selected(PERF_FORMAT_GROUP) != 0;
    uint64_t members = is_group ? cursor_.u64() : 1;
    if (is_group) take_words(times);
    for (; members > 0 && cursor_.ok(); --members) {
      const uint64_t value = cursor_.u64();
      if (!is_group) {
        result_.count = value;
        take_words(times);
      }
      if (selected(PERF_FORMAT_ID) != 0) result_.counters.emplace_back(cursor_.u64(), value);
      take_words(selected(read_format_lost));
    }
  }

  void read_call_chain(Sampled& sample) {
    uint64_t context = 0;
    for (Cursor words = take_words(cursor_.u64()); !words.at_end();) {
      const uint64_t entry = words.u64();
      if (entry == context_user_deferred) {
        sample.chain_cookie = words.u64();
      } else if (entry >= static_cast<uint64_t>(PERF_CONTEXT_MAX)) {
        if (entry == context && entry == static_cast<uint64_t>(PERF_CONTEXT_USER))
          count_end_marker(sample.listed.ending);
        context = entry;
      } else if (context == static_cast<uint64_t>(PERF_CONTEXT_KERNEL)) {
        append(sample.kernel_frames, entry, words);
      } else if (context == static_cast<uint64_t>(PERF_CONTEXT_USER)) {
        append(sample.listed.frames, entry, words);
        if (const size_t markers = end_markers(std::exchange(sample.listed.ending, Ending::complete)))
          sample.listed.frames.back().method = marked_method(markers);
      }
    }
  }

  static void append(auto& addresses, uint64_t address, const Cursor& rest) {
    if (addresses.empty()) addresses.reserve(1 + rest.remaining() / sizeof address);
    addresses.push_back({address});
  }

  // Each is three words: from, to and flags.
  Cursor take_branches() {
    const uint64_t count = cursor_.u64();
    if ((layout_.branch_sample_type & branch_hardware_index) != 0) cursor_.u64();
    const Cursor branches = take_words(count, 3);
    if ((layout_.branch_sample_type & branch_counters) != 0) take_words(count);
    return branches;
  }

  void read_registers(target::Snapshot& user) {
    const uint64_t abi = cursor_.u64();
    if (abi == PERF_SAMPLE_REGS_ABI_NONE) return;
    const uint64_t mask = layout_.user_register_mask;
    const Region values = cursor_.take(uint64_t{8} * std::popcount(mask)).moved_to(0);
    visit_architecture(layout_.machine, [&]<class Arch>(Arch) {
      const auto read = [&](unsigned perf_number, uint64_t& value) {
        const uint64_t bit = uint64_t{1} << perf_number;
        return (mask & bit) != 0 && values.read(uint64_t{8} * std::popcount(mask & (bit - 1)), value);
      };
      for (unsigned number = 0; number < Arch::register_count; ++number) {
        if (read(Arch::perf_numbers[number], user.registers[number])) user.known |= uint64_t{1} << number;
      }
      if constexpr (has_vector_length<Arch>) read(Arch::vector_length, user.vector_length);  // perf's number too
      user.pc = user.registers[Arch::pc];
      user.stack.address = user.registers[Arch::sp];
    });
    const uint16_t narrow_machine = layout_.machine == EM_X86_64 ? EM_386 : EM_ARM;  // the last stands for any other
    user.machine = abi == PERF_SAMPLE_REGS_ABI_64 ? layout_.machine : narrow_machine;
  }

  void read_stack(Sampled& sample) {
    const Region dump = result_.stack_dump = cursor_.take(cursor_.u64());
    if (dump.empty()) return;
    Region& stack = sample.user.stack;
    stack = dump.from(dump.address, cursor_.u64()).moved_to(stack.address);
    sample.copy_stopped_early = stack.size < dump.size;
  }

  Cursor cursor_;
  const RecordLayout& layout_;
  perf_event_header header_;
  ParsedRecord result_;
};

}  // namespace

RecordLayout RecordLayout::of(const perf_event_attr& attributes, uint16_t machine) {
  RecordLayout layout = {attributes.sample_type, attributes.sample_regs_user,   machine,
                         attributes.read_format, attributes.branch_sample_type, attributes.sample_id_all != 0};
  layout.is_precise = attributes.precise_ip >= 2;
  if ((attributes.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0 &&
      (attributes.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0) {
    layout.user_chain = StackSource::open_calls;
  } else if ((attributes.sample_type & PERF_SAMPLE_CALLCHAIN) != 0 && attributes.exclude_callchain_user == 0) {
    layout.user_chain =
        attributes.sample_regs_user == unwound_mark ? StackSource::unwound : StackSource::frame_pointers;
  }
  return layout;
}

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

}  // namespace unspool::sources
