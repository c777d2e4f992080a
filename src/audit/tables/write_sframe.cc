#include "audit/tables/write_sframe.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "audit/tables/inputs.h"
#include "audit/tables/sframe_copy.h"
#include "audit/tables/sframe_from_dwarf.h"
#include "binary/symbol_table.h"
#include "support/failure.h"
#include "support/staged_file.h"
#include "support/text.h"

namespace unspool::audit {
namespace {

constexpr const char* output_option = "--write-sframe";

// What no patch covers stays a hole, which takes no room on disk.
void write_copy(const binary::Binary& binary, const std::string& input, const SframeCopy& copy,
                const std::string& output) {
  StagedFile file(output, output_option);
  const int descriptor = file.descriptor();
  bool written = write_all(descriptor, {reinterpret_cast<const char*>(binary.file().bytes().data), copy.kept_size});
  for (const auto& [offset, bytes] : copy.patches) {
    written = written && lseek(descriptor, static_cast<off_t>(offset), SEEK_SET) >= 0 && write_all(descriptor, bytes);
  }
  struct stat original = {};
  if (written && stat(input.c_str(), &original) == 0) written = fchmod(descriptor, original.st_mode & 0777) == 0;
  if (!written) fail_to_write(output, errno, output_option);
  if (binary.file().was_overwritten()) throw Failure("{} changed while it was being copied; try again", input);
  file.publish();
}

void list_omissions(binary::Binary& binary, const std::vector<Omission>& omissions, binary::FileFinder& finder,
                    std::FILE* out) {
  const binary::SymbolTable symbols(&binary, finder.find_symbol_file(binary));
  for (const Omission& omission : omissions) {
    const std::string name = symbols.name_at(omission.start);
    fmt::print(out, "{:#x}..{:#x} {}: {}\n", omission.start, omission.end, name.empty() ? "(no name)" : printable(name),
               omission.reason);
  }
  std::fflush(out);
}

}  // namespace

void write_sframe(const std::string& input, const std::string& output, unsigned version, binary::FileFinder& finder,
                  std::FILE* out) {
  const std::unique_ptr<binary::Binary> binary = binary::Binary::open(input);
  if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored)) {
    throw Failure("{} is the input, which is never changed; name another file with {}", output, output_option);
  }
  require_sframe_abi(*binary, input);
  require_readable_tables(*binary, input);
  const SframeFromDwarf result = convert_to_sframe(*binary, input, version);
  if (result.described_bytes == 0) throw Failure("{} has no .eh_frame or .debug_frame to make SFrame from", input);
  if (result.table.function_count() == 0) {
    list_omissions(*binary, result.omissions, finder, out);
    throw Failure("none of the code of {} can be encoded in SFrame version {}", input, version);
  }
  write_copy(*binary, input, plan_sframe_copy(*binary, input, result.table), output);
  list_omissions(*binary, result.omissions, finder, out);
  fmt::print(stderr,
             "unspool: wrote {} with SFrame version {}: {} functions and {} rows in {} bytes; {} of the {} bytes of "
             "code that DWARF describes are left out\n",
             printable(output), version, result.table.function_count(), result.table.row_count(), result.table.size(),
             result.omitted_bytes, result.described_bytes);
}

}  // namespace unspool::audit
