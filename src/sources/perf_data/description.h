#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sources/perf_data/event_list.h"
#include "unwind/arch/architectures.h"
#include "unwind/bytes/region.h"

namespace unspool::sources::perf_data {

// What a perf.data says about itself. The file form has it around the records, and the pipe form among them.
// Whatever is absent or damaged stays empty.
struct Description {
  EventList events;
  std::string command_line;
  std::string kernel_release;
  uint16_t machine = HostArch::elf_machine;                // of the kernel, as an ELF number
  std::optional<uint64_t> clock_to_unix_ns;                // added to a record's time
  std::map<std::string, std::set<std::string>> build_ids;  // by path; several if the path named several files

  void read_feature(uint64_t feature, const Region& contents);

  // For any record, of which most say nothing here.
  void read_record(const Region& record);
};

}  // namespace unspool::sources::perf_data
