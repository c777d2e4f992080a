#pragma once

// OpenTelemetry's ProfilesData, which is also its ExportProfilesServiceRequest, with the field numbers that
// opentelemetry-proto has had since 1.10.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/otlp/attributes.h"
#include "profile/protobuf_fields.h"
#include "profile/query/frame_names.h"

namespace unspool::profile::otlp {

// The samples of one event and resource, which OTLP calls a profile.
struct Series {
  Attributes resource;
  Event event;  // Its period is 0 unless each sample weighs its count of periods.
  uint64_t start_unix_ns = 0;
  uint64_t duration_ns = 0;
};

// Its dictionary has each entry once, and only those that its samples use.
class Message {
 public:
  // The samples that follow are of this profile, which must not change while they are added.
  void read_from(const Profile& profile);

  // The samples that follow are of this series, and have these attributes. Equal series are one.
  void start_series(const Series& series, const Attributes& of_samples = {});

  // Takes its stack, ending, count and weight.
  void add(const Sample& sample);

  size_t sample_entries() const { return sample_entries_; }  // equal samples are one
  size_t size() const;                                       // no less than that of bytes()
  std::string bytes() const;

 private:
  // Entry 0 is empty, and means "none".
  class Table {
   public:
    explicit Table(uint32_t field) : field_(field) { intern(""); }
    uint32_t intern(const std::string& entry);
    const std::string& bytes() const { return entries_.bytes(); }

   private:
    uint32_t field_;
    ProtobufFields entries_;
    std::unordered_map<std::string, uint32_t> indexes_;
  };

  using Values = std::map<std::string, uint64_t>;  // by a sample's other fields
  using Profiles = std::map<std::string, Values>;  // by a profile's other fields

  std::array<const Table*, 7> tables() const {
    return {&mappings_, &locations_, &functions_, &links_, &strings_, &attributes_, &stacks_};
  }
  std::string describe_profile(const Series& series);
  uint32_t location(FrameId id);
  uint32_t location(Ending ending);
  ProtobufFields line(const SourceLine& source);
  uint32_t mapping(const Module& module, uint64_t address);
  uint32_t attribute(const std::string& key, const Attributes::mapped_type& value);
  uint32_t string(std::string_view text);

  // With their field numbers in the dictionary.
  Table mappings_{1};
  Table locations_{2};
  Table functions_{3};
  Table links_{4};
  Table strings_{5};
  Table attributes_{6};
  Table stacks_{7};
  std::map<std::string, Profiles> resources_;
  size_t resource_bytes_ = 0;
  size_t sample_entries_ = 0;

  const Profile* profile_ = nullptr;
  std::optional<FrameNames> names_;
  std::vector<uint32_t> location_of_frame_;  // 0 until it is needed

  Values* values_ = nullptr;
  bool counts_samples_ = false;
  std::vector<uint32_t> sample_attributes_;
};

}  // namespace unspool::profile::otlp
