#include <elf.h>
#include <fmt/core.h>

#include "audit/tables/inputs.h"
#include "audit/tables/sframe_from_dwarf.h"
#include "audit/tables/tables.h"
#include "support/numbers.h"
#include "support/text.h"

namespace unspool::audit {
namespace {

struct Sizes {
  uint64_t file = 0;
  uint64_t code = 0;
  uint64_t eh_frame = 0;  // with .eh_frame_hdr
  uint64_t sframe = 0;
  uint64_t omitted_code = 0;

  void add(const Sizes& other) {
    file += other.file;
    code += other.code;
    eh_frame += other.eh_frame;
    sframe += other.sframe;
    omitted_code += other.omitted_code;
  }
};

uint64_t code_size(const binary::Binary& binary) {
  uint64_t size = 0;
  for (const Region& code : code_regions(binary)) size += code.size;
  return size;
}

uint64_t eh_frame_size(binary::Binary& binary) {
  if (const Region section = binary.sections().find(".eh_frame").bytes; !section.empty()) return section.size;
  uint64_t size = 0;
  FdeReader reader(binary.eh_frame());
  for (Fde fde; reader.next(fde);) size = fde.program.end() - binary.eh_frame().bytes.address;
  return size;
}

Sizes measure(binary::Binary& binary, const std::string& path, unsigned version) {
  const SframeFromDwarf result = convert_to_sframe(binary, path, version);
  return {.file = binary.file().bytes().size,
          .code = code_size(binary),
          .eh_frame = eh_frame_size(binary) + binary.image().find_segment(PT_GNU_EH_FRAME).size,
          .sframe = result.table.function_count() != 0 ? result.table.size() : 0,
          .omitted_code = result.omitted_bytes};
}

void print_line(const Sizes& sizes, const std::string& name, std::FILE* out) {
  const auto share_of = [&](uint64_t whole) {
    return whole != 0 ? fmt::format("{:.1f}%", 100 * share(sizes.sframe, whole)) : "-";
  };
  fmt::print(out, "{:>11} {:>11} {:>10} {:>10} {:>8} {:>8} {:>11} {:>9}  {}\n", sizes.file, sizes.code, sizes.eh_frame,
             sizes.sframe, share_of(sizes.file), share_of(sizes.code), share_of(sizes.eh_frame), sizes.omitted_code,
             name);
}

}  // namespace

bool print_sizes(const std::vector<std::string>& paths, unsigned version, std::FILE* out) {
  Sizes total;
  uint64_t files = 0;
  const bool complete = visit_binaries(paths, [&](const std::string& path, binary::Binary& binary) {
    const Sizes sizes = measure(binary, path, version);
    if (files++ == 0) {
      fmt::print(out, "{:>11} {:>11} {:>10} {:>10} {:>8} {:>8} {:>11} {:>9}\n", "file", "code", "eh_frame", "sframe",
                 "of file", "of code", "of eh_frame", "left out");
    }
    print_line(sizes, printable(path), out);
    total.add(sizes);
  });
  if (files > 1) print_line(total, fmt::format("all {} files", files), out);
  return complete;
}

}  // namespace unspool::audit
