#include "audit/tables/inputs.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace unspool::audit {
namespace {

namespace fs = std::filesystem;

// Object files and other data are common in folders of libraries, and not worth a word each.
bool may_be_linked_elf(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  if (!file) return true;  // opening it will say why it cannot be read
  const Elf64_Ehdr header = read_elf_header(file);
  return header.e_ident[EI_MAG0] != 0 && header.e_type != ET_REL;
}

// Symbolic links are not followed, so that each file is met once.
void add_folder(const fs::path& folder, std::vector<Input>& inputs) {
  std::error_code error;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  if (error) fmt::print(stderr, "unspool: cannot list {}: {}\n", printable(folder.string()), error.message());
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    const fs::file_type type = entry.symlink_status(error).type();
    if (type == fs::file_type::directory) add_folder(entry.path(), inputs);
    if (type == fs::file_type::regular && may_be_linked_elf(entry.path())) inputs.push_back({entry.path()});
  }
}

}  // namespace

Elf64_Ehdr read_elf_header(const Descriptor& file) {
  Elf64_Ehdr header = {};
  const bool is_elf = read(file.get(), &header, sizeof header) > 0 && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  return is_elf ? header : Elf64_Ehdr{};
}

std::vector<Input> list_inputs(const std::vector<std::string>& paths) {
  std::vector<Input> inputs;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) {
      add_folder(path, inputs);
    } else {
      inputs.push_back({path, true});
    }
  }
  if (inputs.empty())
    throw Failure("there is no program or shared library in {}", paths.size() == 1 ? paths[0] : "those folders");
  return inputs;
}

void require_readable_tables(const binary::Binary& binary, const std::string& path) {
  binary.require_supported(path);
  binary.require_whole(path);
  if (!binary.has_code()) throw Failure("{} holds only debug information; name the binary that it belongs to", path);
}

std::vector<Region> code_regions(const binary::Binary& binary) {
  std::vector<Region> regions;
  const SectionTable& sections = binary.sections();
  for (uint64_t i = 1; i < sections.size(); ++i) {
    const Section section = sections.at(i);
    if ((section.header.sh_flags & SHF_EXECINSTR) != 0) regions.push_back(section.bytes);
  }
  if (sections.size() != 0) return regions;
  for (const binary::CodeSegment& code : binary.code_segments())
    regions.push_back(binary.image().code_at(code.address));
  return regions;
}

bool visit_binaries(const std::vector<std::string>& paths,
                    const std::function<void(const std::string& path, binary::Binary&)>& visit) {
  std::set<std::pair<dev_t, ino_t>> seen;
  bool visited_any = false;
  bool missed_a_name = false;
  for (const auto& [path, named] : list_inputs(paths)) {
    struct stat status = {};
    if (stat(path.c_str(), &status) == 0 && !seen.emplace(status.st_dev, status.st_ino).second) continue;
    try {
      const std::unique_ptr<binary::Binary> binary = binary::Binary::open(path);
      require_readable_tables(*binary, path);
      visit(path, *binary);
      visited_any = true;
    } catch (const Failure& failure) {
      fmt::print(stderr, "unspool: {}\n", printable(failure.what()));
      missed_a_name |= named;
    }
  }
  return visited_any && !missed_a_name;
}

}  // namespace unspool::audit
