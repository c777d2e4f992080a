#pragma once

// Finding a Go binary's function table through the runtime's own description of the module, struct moduledata.

#include <optional>
#include <string>

#include "binary/go/pclntab.h"
#include "unwind/elf/image.h"
#include "unwind/elf/sections.h"

namespace unspool::binary::go {

struct ModuleData {
  std::optional<Pclntab> table;
  std::optional<std::string> note;  // what cannot be read, and why, as a sentence
};

// It is empty, and cheap, for a binary with no Go code.
ModuleData read_module_data(const ElfImage& image, const SectionTable& sections);

}  // namespace unspool::binary::go
