#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "sources/bpf/messages.h"

struct bpf_object;
struct bpf_program;

namespace unspool::sources {

// BPF programs and their maps. Errors throw Failure, with the capability or the kernel that is needed.
class BpfObject {
 public:
  // `settings` become the program's constant data.
  BpfObject(std::span<const uint8_t> compiled, std::span<const std::byte> settings);

  // Before load(). Without a name, the first.
  bpf_program* program(const char* name = nullptr) const;
  void resize_map(const char* name, uint32_t entries) const;
  void share_map(const char* name, int descriptor) const;  // uses that map instead of making its own

  void load() const;
  int program_descriptor(const char* name = nullptr) const;
  int map_descriptor(const char* name) const;

  // Zeros if the map has no such key.
  template <class Value>
  Value read_value(const char* map, const auto& key) const {
    Value value = {};
    read_bytes(map, &key, &value);
    return value;
  }

  [[noreturn]] static void refuse(int error);

 private:
  void read_bytes(const char* map, const void* key, void* value) const;

  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
};

CopierSettings copier_settings(uint64_t wakeup_watermark);

}  // namespace unspool::sources
