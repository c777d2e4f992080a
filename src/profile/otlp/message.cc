#include "profile/otlp/message.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace unspool::profile::otlp {
namespace {

using Fields = ProtobufFields;

// Field numbers, by message.
struct DataField {
  enum : uint8_t { resource_profiles = 1, dictionary };
};
struct ResourceProfilesField {
  enum : uint8_t { resource = 1, scope_profiles };
};
struct ResourceField {
  enum : uint8_t { attributes = 1 };
};
struct ScopeProfilesField {
  enum : uint8_t { scope = 1, profiles };
};
struct ScopeField {
  enum : uint8_t { name = 1 };
};
struct ProfileField {
  enum : uint8_t { sample_type = 1, samples, time_unix_nano, duration_nano, period_type, period };
};
struct ValueTypeField {
  enum : uint8_t { type = 1, unit };
};
struct SampleField {
  enum : uint8_t { stack = 1, attributes, link, values };
};
struct StackField {
  enum : uint8_t { locations = 1 };
};
struct LocationField {
  enum : uint8_t { mapping = 1, address, lines, attributes };
};
struct LineField {
  enum : uint8_t { function = 1, line };
};
struct FunctionField {
  enum : uint8_t { name = 1, system_name, filename, start_line };
};
struct MappingField {
  enum : uint8_t { memory_start = 1, memory_limit, file_offset, filename, attributes };
};
struct KeyValueField {
  enum : uint8_t { key = 1, value };
};
struct AnyValueField {
  enum : uint8_t { text = 1, integer = 3 };
};

// Bounds on what surrounds the fields by which each is known.
constexpr size_t message_overhead = 8;
constexpr size_t series_overhead = 48;
constexpr size_t sample_overhead = 16;

// Protobuf's strings must be UTF-8.
Fields any_value(const Attributes::mapped_type& value) {
  Fields fields;
  if (const auto* text = std::get_if<std::string>(&value)) return fields.text(AnyValueField::text, printable(*text));
  protozero::pbf_writer(fields.bytes()).add_int64(AnyValueField::integer, std::get<int64_t>(value));
  return fields;
}

// Null for what is no code.
const char* frame_type(FrameKind kind) {
  switch (kind) {
    case FrameKind::native: return "native";
    case FrameKind::kernel: return "kernel";
    case FrameKind::generated: return "jit";
    case FrameKind::python: return "cpython";
    case FrameKind::java: return "jvm";
    case FrameKind::javascript: return "v8js";
    case FrameKind::marker:
    case FrameKind::wait: break;
  }
  return nullptr;
}

// Receivers make the name of a metric of it.
std::string type_of(const Event& event) {
  if (event.kind == Event::Kind::cpu_time) return "cpu";
  if (event.kind == Event::Kind::call) return "calls";
  std::string type = event.name;
  std::ranges::replace_if(type, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return type;
}

}  // namespace

uint32_t Message::Table::intern(const std::string& entry) {
  const auto [found, is_new] = indexes_.try_emplace(entry, indexes_.size());
  if (is_new) entries_.text(field_, entry);
  return found->second;
}

void Message::read_from(const Profile& profile) {
  profile_ = &profile;
  names_.emplace(profile);
  location_of_frame_.assign(profile.frames.size(), 0);
}

void Message::start_series(const Series& series, const Attributes& of_samples) {
  Fields resource;
  for (const auto& [key, value] : series.resource) {
    resource.message(ResourceField::attributes,
                     Fields().text(KeyValueField::key, printable(key)).message(KeyValueField::value, any_value(value)));
  }
  counts_samples_ = series.event.kind == Event::Kind::cpu_time && series.event.period > 0;
  const auto [profile, is_new] = resources_[resource.bytes()].try_emplace(describe_profile(series));
  if (is_new) resource_bytes_ += resource.bytes().size() + profile->first.size() + series_overhead;
  values_ = &profile->second;
  sample_attributes_.clear();
  for (const auto& [key, value] : of_samples) sample_attributes_.push_back(attribute(key, value));
}

// Pyroscope knows CPU time as a count of samples with a period, and waits only if they have no period. Parca wants a
// period's type in any case.
std::string Message::describe_profile(const Series& series) {
  const Event& event = series.event;
  const auto value_type = [&](std::string_view type, Unit unit) {
    return Fields().number(ValueTypeField::type, string(type)).number(ValueTypeField::unit, string(name_of(unit)));
  };
  const Fields weight = value_type(type_of(event), event.unit);
  Fields fields;
  fields.message(ProfileField::sample_type, counts_samples_ ? value_type("samples", Unit::count) : weight);
  protozero::pbf_writer(fields.bytes()).add_fixed64(ProfileField::time_unix_nano, series.start_unix_ns);
  return fields.number(ProfileField::duration_nano, series.duration_ns)
      .message(ProfileField::period_type, weight)
      .number(ProfileField::period, event.is_wait() ? 0 : event.period)
      .bytes();
}

void Message::add(const Sample& sample) {
  std::vector<uint32_t> locations;
  bool is_guessed = false;
  for (StackId id = sample.stack; id != no_id; id = profile_->stacks[id].callers) {
    const Stack& stack = profile_->stacks[id];
    // The profile's type says that it is a wait.
    if (profile_->frames[stack.frame].kind != FrameKind::wait) locations.push_back(location(stack.frame));
    is_guessed |= stack.method == Method::frame_pointer;
  }
  if (sample.ending != Ending::complete) locations.push_back(location(sample.ending));
  std::vector<uint32_t> attributes = sample_attributes_;
  if (is_guessed) attributes.push_back(attribute("unwind", "guessed"));

  Fields fields;
  fields.number(SampleField::stack, stacks_.intern(Fields().numbers(StackField::locations, locations).bytes()))
      .numbers(SampleField::attributes, attributes);
  const auto [entry, is_new] = values_->try_emplace(fields.bytes());
  entry->second += counts_samples_ ? sample.count : sample.weight;
  if (!is_new) return;
  ++sample_entries_;
  resource_bytes_ += fields.bytes().size() + sample_overhead;
}

// An address is an offset in a file that its build id identifies. Other frames have none: theirs mean nothing
// elsewhere, and in a store they are hashes.
uint32_t Message::location(FrameId id) {
  if (location_of_frame_[id] != 0) return location_of_frame_[id];
  const Frame& frame = profile_->frames[id];
  const Module& module = profile_->modules[frame.module];
  const uint64_t address = module.can_be_named_later() ? frame.offset : 0;
  Fields fields;
  fields.number(LocationField::mapping, mapping(module, address)).number(LocationField::address, address);
  const std::vector<SourceLine> lines = names_.value().lines_of(id);
  for (size_t i = lines.size(); i-- > 0;) fields.message(LocationField::lines, line(lines[i]));
  if (const char* type = frame_type(frame.kind))
    fields.numbers(LocationField::attributes, std::array{attribute("profile.frame.type", type)});
  return location_of_frame_[id] = locations_.intern(fields.bytes());
}

uint32_t Message::location(Ending ending) {
  return locations_.intern(Fields().message(LocationField::lines, line({names_.value().of_ending(ending)})).bytes());
}

// A line has no file of its own, so a function is written once for each file that its lines are in.
Fields Message::line(const SourceLine& source) {
  Fields function;
  function.number(FunctionField::name, string(names_.value()[source.name].text));
  const Function* declared = source.function != no_id ? &profile_->functions[source.function] : nullptr;
  if (declared != nullptr) function.number(FunctionField::system_name, string(declared->symbol));
  if (source.file != no_id) function.number(FunctionField::filename, string(profile_->files[source.file]));
  if (declared != nullptr && declared->file == source.file) function.number(FunctionField::start_line, declared->line);
  return Fields().number(LineField::function, functions_.intern(function.bytes())).number(LineField::line, source.line);
}

// It starts at 0, as its file does, and reaches to the end of the code.
uint32_t Message::mapping(const Module& module, uint64_t address) {
  uint64_t limit = 0;
  for (const Segment& segment : module.segments) limit = std::max(limit, segment.offset + segment.size);
  Fields fields;
  fields.number(MappingField::memory_limit, address < limit ? limit : INT64_MAX)
      .number(MappingField::filename, string(module.path));
  if (!module.build_id.empty())
    fields.numbers(MappingField::attributes, std::array{attribute("process.executable.build_id.gnu", module.build_id)});
  return mappings_.intern(fields.bytes());
}

uint32_t Message::attribute(const std::string& key, const Attributes::mapped_type& value) {
  return attributes_.intern(
      Fields().number(KeyValueField::key, string(key)).message(KeyValueField::value, any_value(value)).bytes());
}

uint32_t Message::string(std::string_view text) { return strings_.intern(printable(text)); }

size_t Message::size() const {
  size_t size = message_overhead + resource_bytes_;
  for (const Table* table : tables()) size += table->bytes().size();
  return size;
}

std::string Message::bytes() const {
  Fields data;
  for (const auto& [resource, profiles] : resources_) {
    Fields scope;
    scope.message(ScopeProfilesField::scope, Fields().text(ScopeField::name, "unspool"));
    for (const auto& [description, values] : profiles) {
      Fields profile(description);
      for (const auto& [identity, value] : values)
        profile.message(ProfileField::samples, Fields(identity).numbers(SampleField::values, std::array{value}));
      scope.message(ScopeProfilesField::profiles, profile);
    }
    data.message(
        DataField::resource_profiles,
        Fields().text(ResourceProfilesField::resource, resource).message(ResourceProfilesField::scope_profiles, scope));
  }
  std::string dictionary;
  for (const Table* table : tables()) dictionary += table->bytes();
  return std::move(data.text(DataField::dictionary, dictionary).bytes());
}

}  // namespace unspool::profile::otlp
