#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace unspool::profile {

// The fields of one protobuf message, as bytes.
class ProtobufFields {
 public:
  ProtobufFields() = default;
  explicit ProtobufFields(std::string bytes) : bytes_(std::move(bytes)) {}

  // Zero is the default, and is left out.
  ProtobufFields& number(uint32_t field, uint64_t value) {
    if (value != 0) protozero::pbf_writer(bytes_).add_uint64(field, value);
    return *this;
  }
  ProtobufFields& numbers(uint32_t field, const auto& values) {
    protozero::pbf_writer(bytes_).add_packed_uint64(field, values.begin(), values.end());
    return *this;
  }
  // These two are written even if they are empty.
  ProtobufFields& text(uint32_t field, std::string_view bytes) {
    protozero::pbf_writer(bytes_).add_bytes(field, bytes.data(), bytes.size());
    return *this;
  }
  ProtobufFields& message(uint32_t field, const ProtobufFields& inner) { return text(field, inner.bytes_); }

  std::string& bytes() { return bytes_; }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace unspool::profile
