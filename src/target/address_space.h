#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "target/module.h"

namespace unspool::target {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  std::shared_ptr<Module> module;  // null for generated code
  bool is_hidden = false;          // its frames are left out of stacks

  bool contains(uint64_t address) const { return address - start < end - start; }
  uint64_t offset_of(uint64_t address) const { return address - start + offset; }
};

// An address in a file's code, at link time.
struct FileAddress {
  const Module* module = nullptr;  // null if the address is in no file that we have
  uint64_t address = 0;

  binary::Binary& binary() const { return *module->binary; }
  Region code() const { return binary().image().code_at(address); }
};

// The executable mappings of one process at one time.
class AddressSpace {
 public:
  // The kernel reports no unmapping, so a new mapping also removes what it overlaps.
  void map(const Mapping& mapping);

  // The pointer lasts until the next change.
  const Mapping* find(uint64_t address) const;

  // An address that is in no file comes back unchanged.
  FileAddress file_address(uint64_t address) const;

  const std::vector<Mapping>& mappings() const { return mappings_; }

  // Equal only for spaces with equal mappings.
  uint64_t version() const { return version_; }

 private:
  uint64_t version_ = 0;
  std::vector<Mapping> mappings_;  // sorted and disjoint
};

}  // namespace unspool::target
