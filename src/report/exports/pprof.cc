// pprof's profile.proto, gzipped. The fields of a message may come in any order, so each location, function and string
// is written when a sample first needs it. A large profile is several gzip members in a row, and is never held whole.

#include <unistd.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "profile/labels.h"
#include "profile/protobuf_fields.h"
#include "profile/query/frame_names.h"
#include "profile/query/groups.h"
#include "profile/query/rates.h"
#include "profile/query/runtime_frames.h"
#include "report/exports/samples.h"
#include "report/formats.h"
#include "support/failure.h"
#include "support/gzip.h"
#include "support/text.h"

namespace unspool::report {
namespace {

using Message = ProtobufFields;

// Field numbers, by message.
struct ProfileField {
  enum : uint32_t { sample_type = 1, sample, mapping, location, function, string_table };
  enum : uint32_t { time_nanos = 9, duration_nanos, period_type, period, comment, default_sample_type };
};
struct ValueTypeField {
  enum : uint32_t { type = 1, unit };
};
struct SampleField {
  enum : uint32_t { location_id = 1, value, label };
};
struct LabelField {
  enum : uint32_t { key = 1, str, num };
};
struct MappingField {
  enum : uint32_t { id = 1, memory_start, memory_limit, file_offset, filename, build_id, has_functions };
};
struct LocationField {
  enum : uint32_t { id = 1, mapping_id, address, line };
};
struct LineField {
  enum : uint32_t { function_id = 1, line };
};
struct FunctionField {
  enum : uint32_t { id = 1, name, system_name, filename, start_line };
};

// Go's profiles call CPU time "cpu", and pprof's options spell types with '_'.
std::string type_of(const Event& event) {
  std::string type = event.kind == Event::Kind::cpu_time ? "cpu" : event.name;
  if (event.is_wait()) std::ranges::replace(type, '-', '_');
  return type;
}

// One of the values that each sample has. pprof shows the last by default.
struct ValueType {
  std::string type;
  Unit unit = Unit::count;
  uint64_t MergedSample::* value = &MergedSample::count;
  bool is_of_one_event = false;  // the one whose type it is

  uint64_t of(const MergedSample& sample, const std::string& event_type) const {
    return is_of_one_event && type != event_type ? 0 : sample.*value;
  }
};

// The count, the weight of each event, and their sum or the samples' durations as "wall".
std::vector<ValueType> choose_values(const Profile& profile) {
  const Event& main = profile.run.main_event();
  std::vector<ValueType> values = {{main.sample_noun() + std::string("s")}};
  if (main.kind == Event::Kind::call) {
    if (LabelReader(profile, duration_label).may_occur()) {
      values.push_back({"wall", Unit::nanoseconds, &MergedSample::duration_ns});
    }
    return values;
  }
  std::vector<Event> events = profile.run.events;
  if (profile.base) {
    if (type_of(profile.base->run.main_event()) != type_of(main)) {
      throw Failure("pprof subtracts the base, so both must be of one event, and not of {} and {}",
                    printable(main.name), printable(profile.base->run.main_event().name));
    }
    events.insert(events.end(), profile.base->run.events.begin(), profile.base->run.events.end());
  }
  for (const Event& event : events) {
    if (std::ranges::count(values, type_of(event), &ValueType::type) > 0) continue;
    values.push_back({type_of(event), event.unit, &MergedSample::weight, true});
  }
  if (values.size() > 2) values.push_back({"wall", main.unit, &MergedSample::weight});
  return values;
}

// pprof adds a sample's value to all its callers, so a traced call gives up the time of the traced calls within it.
void subtract_inner_calls(const Profile& profile, std::vector<MergedSample>& calls) {
  const auto activation = [&](const MergedSample& call, StackId stack) {
    const Stack& row = profile.stacks[stack];
    return std::tuple(row.callers, profile.frames[row.frame].function, profile.threads[call.thread].tid, call.ending);
  };
  std::map<decltype(activation({}, 0)), size_t> traced;
  for (size_t i = 0; i < calls.size(); ++i) {
    if (calls[i].stack != no_id && calls[i].duration_ns > 0) traced.emplace(activation(calls[i], calls[i].stack), i);
  }
  std::vector<uint64_t> inner_ns(calls.size());
  for (const MergedSample& call : calls) {
    for (StackId stack = call.stack; stack != no_id; stack = profile.stacks[stack].callers) {
      const auto outer = stack == call.stack ? traced.end() : traced.find(activation(call, stack));
      if (outer == traced.end()) continue;
      inner_ns[outer->second] += call.duration_ns;
      break;
    }
  }
  for (size_t i = 0; i < calls.size(); ++i) calls[i].duration_ns -= std::min(calls[i].duration_ns, inner_ns[i]);
}

class PprofWriter {
 public:
  PprofWriter(const Profile& profile, std::FILE* out)
      : profile_(profile),
        names_(profile),
        out_(out),
        values_(choose_values(profile)),
        has_location_(profile.frames.size()),
        thread_labels_(profile.threads.size()) {}

  void write() {
    string("");
    write_main_mapping();
    write_samples(profile_.samples, profile_.run, /*is_base=*/false);
    if (profile_.base) write_samples(profile_.base->samples, profile_.base->run, /*is_base=*/true);
    write_header();  // last, so that a reader which stops after one gzip member fails
    put(out_, gzipped(pending_.bytes()));
  }

 private:
  void write_header() {
    const Run& run = profile_.run;
    const auto value_type = [&](uint32_t field, std::string_view type, std::string_view unit) {
      add(field, Message().number(ValueTypeField::type, string(type)).number(ValueTypeField::unit, string(unit)));
    };
    for (const ValueType& value : values_) value_type(ProfileField::sample_type, value.type, name_of(value.unit));
    if (const Event& event = run.main_event(); event.kind != Event::Kind::call && event.period > 0) {
      value_type(ProfileField::period_type, type_of(event), name_of(event.unit));
      pending_.number(ProfileField::period, event.period);
    }
    pending_.number(ProfileField::time_nanos, run.sampled_from_unix_ns())
        .number(ProfileField::duration_nanos, run.duration_ns);
    pending_.number(ProfileField::comment, string(run.target));
    if (run.lost > 0) pending_.number(ProfileField::comment, string(fmt::format("Samples lost: {}", run.lost)));
    for (const std::string& note : run.notes) pending_.number(ProfileField::comment, string(note));
  }

  // pprof takes the first mapping for the program: here the one with most frames that is no library.
  void write_main_mapping() {
    std::vector<size_t> frames(profile_.modules.size());
    for (const Frame& frame : profile_.frames) ++frames[frame.module];
    for (size_t id = 0; id < frames.size(); ++id) {
      const std::string_view name = base_name(profile_.modules[id].path);
      if (name.starts_with('[') || name.find(".so") != std::string_view::npos) frames[id] = 0;
    }
    const auto most = std::ranges::max_element(frames);
    if (most == frames.end() || *most == 0) return;
    mapping(*std::ranges::find(profile_.frames, most - frames.begin(), &Frame::module));
  }

  // A baseline's values are negative, as `pprof -diff_base` makes them.
  void write_samples(std::span<const Sample> unmerged, const Run& run, bool is_base) {
    std::vector<MergedSample> samples = merge_samples(profile_, unmerged);
    if (values_.back().value == &MergedSample::duration_ns) subtract_inner_calls(profile_, samples);
    // pprof subtracts counts as it does weights.
    Multiplier scaled(is_base ? base_factor(profile_) : 1);
    for (MergedSample& merged : samples) merged.count = scaled(merged.count);
    std::vector<std::string> types(run.events.size());
    std::ranges::transform(run.events, types.begin(), type_of);
    const uint64_t sign = is_base ? UINT64_MAX : 1;
    Message of_stack;
    Message sample;
    std::vector<uint64_t> values;
    const MergedSample* previous = nullptr;
    for (const MergedSample& merged : samples) {
      if (previous == nullptr || previous->stack != merged.stack || previous->ending != merged.ending) {
        describe_stack(merged, of_stack);
        if (is_base) of_stack.message(SampleField::label, text_label("pprof::base", "true"));
      }
      previous = &merged;

      values.clear();
      for (const ValueType& type : values_) values.push_back(type.of(merged, types[merged.event]) * sign);
      sample.bytes().assign(of_stack.bytes()).append(thread_labels(merged.thread));
      sample.numbers(SampleField::value, values);
      add(ProfileField::sample, sample);
    }
  }

  void describe_stack(const MergedSample& sample, Message& fields) {
    locations_.clear();
    bool is_guessed = false;
    for (StackId stack = sample.stack; stack != no_id; stack = profile_.stacks[stack].callers) {
      locations_.push_back(location(profile_.stacks[stack].frame));
      is_guessed |= profile_.stacks[stack].method == Method::frame_pointer;
    }
    if (sample.ending != Ending::complete) locations_.push_back(location(sample.ending));
    fields.bytes().clear();
    fields.numbers(SampleField::location_id, locations_);
    if (is_guessed) fields.message(SampleField::label, text_label("unwind", "guessed"));
  }

  const std::string& thread_labels(ThreadId id) {
    Message& fields = thread_labels_[id];
    if (fields.bytes().empty()) {
      const Thread& thread = profile_.threads[id];
      fields.message(SampleField::label, text_label("thread", names_[names_.of_thread(id)].text))
          .message(SampleField::label, number_label("pid", thread.pid))
          .message(SampleField::label, number_label("tid", thread.tid));
      if (has_groups(profile_))
        fields.message(SampleField::label, text_label("group", names_[names_.of_group(id)].text));
    }
    return fields.bytes();
  }

  Message text_label(std::string_view key, std::string_view text) {
    return Message().number(LabelField::key, string(key)).number(LabelField::str, string(text));
  }

  Message number_label(std::string_view key, uint64_t number) {
    return Message().number(LabelField::key, string(key)).number(LabelField::num, number);
  }

  uint64_t location(FrameId frame) {
    const uint64_t id = uint64_t{frame} + 1;
    if (has_location_[frame]) return id;
    has_location_[frame] = true;
    const auto [mapping_id, address] = mapping(profile_.frames[frame]);
    Message fields;
    fields.number(LocationField::id, id).number(LocationField::mapping_id, mapping_id);
    if (has_address(profile_, profile_.frames[frame])) fields.number(LocationField::address, address);
    const std::vector<SourceLine> lines = names_.lines_of(frame);
    for (size_t i = lines.size(); i-- > 0;) fields.message(LocationField::line, line_of(lines[i]));
    add(ProfileField::location, fields);
    return id;
  }

  uint64_t location(Ending ending) {
    const auto [entry, is_new] = endings_.try_emplace(ending, profile_.frames.size() + endings_.size() + 1);
    if (is_new) {
      add(ProfileField::location, Message()
                                      .number(LocationField::id, entry->second)
                                      .message(LocationField::line, line_of({names_.of_ending(ending)})));
    }
    return entry->second;
  }

  Message line_of(const SourceLine& line) {
    return Message().number(LineField::function_id, function(line)).number(LineField::line, line.line);
  }

  // A line has no file of its own, so a function is written once for each file that its lines are in.
  uint64_t function(const SourceLine& line) {
    const auto [entry, is_new] = functions_.try_emplace(uint64_t{line.name} << 32 | line.file, functions_.size() + 1);
    if (!is_new) return entry->second;
    Message fields;
    fields.number(FunctionField::id, entry->second).number(FunctionField::name, string(names_[line.name].text));
    if (line.file != no_id) fields.number(FunctionField::filename, string(profile_.files[line.file]));
    if (line.function != no_id) {
      const Function& declared = profile_.functions[line.function];
      fields.number(FunctionField::system_name, string(declared.symbol));
      if (declared.file == line.file) fields.number(FunctionField::start_line, declared.line);
    }
    add(ProfileField::function, fields);
    return entry->second;
  }

  // The mapping's id and the frame's address in it. Each segment lies where it was linked, whatever the process.
  std::pair<uint64_t, uint64_t> mapping(const Frame& frame) {
    const Module& module = profile_.modules[frame.module];
    const auto found = std::ranges::find_if(
        module.segments, [&](const Segment& segment) { return frame.offset - segment.offset < segment.size; });
    const Segment segment = found != module.segments.end() ? *found : Segment{.size = UINT64_MAX};
    const auto [entry, is_new] =
        mappings_.try_emplace({frame.module, found - module.segments.begin()}, mappings_.size() + 1);
    if (is_new) {
      add(ProfileField::mapping, Message()
                                     .number(MappingField::id, entry->second)
                                     .number(MappingField::memory_start, segment.address)
                                     .number(MappingField::memory_limit, segment.address + segment.size)
                                     .number(MappingField::file_offset, segment.offset)
                                     .number(MappingField::filename, string(module.path))
                                     .number(MappingField::build_id, string(module.build_id))
                                     .number(MappingField::has_functions, 1));
    }
    return {entry->second, frame.offset - segment.offset + segment.address};
  }

  uint64_t string(std::string_view text) {
    const auto [entry, is_new] = strings_.try_emplace(printable(text), strings_.size());
    if (is_new) pending_.text(ProfileField::string_table, entry->first);
    return entry->second;
  }

  void add(uint32_t field, const Message& message) {
    constexpr size_t member_size = 16 << 20;
    if (pending_.message(field, message).bytes().size() < member_size) return;
    put(out_, gzipped(pending_.bytes()));
    pending_.bytes().clear();
  }

  const Profile& profile_;
  FrameNames names_;
  std::FILE* out_;
  std::vector<ValueType> values_;
  Message pending_;  // fields of the profile that are not yet compressed
  std::unordered_map<std::string, uint64_t> strings_;
  std::unordered_map<uint64_t, uint64_t> functions_;             // by name and file
  std::map<std::pair<ModuleId, ptrdiff_t>, uint64_t> mappings_;  // by module and segment
  std::map<Ending, uint64_t> endings_;                           // their locations
  std::vector<bool> has_location_;                               // by frame
  std::vector<Message> thread_labels_;
  std::vector<uint64_t> locations_;  // of the current stack
};

}  // namespace

void print_pprof(const Profile& profile, std::FILE* out) {
  if (isatty(fileno(out)) != 0) throw Failure("pprof's format is binary; name a file for it, as in -o profile.pb.gz");
  PprofWriter(profile, out).write();
}

}  // namespace unspool::report
