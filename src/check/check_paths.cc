#include "check/check_paths.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "check/file_checker.h"
#include "check/findings_report.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/status_line.h"
#include "support/text.h"

namespace unspool::check {
namespace {

namespace fs = std::filesystem;

struct Input {
  std::string path;
  bool named = false;  // rather than found in a folder
};

// Object files and other data are common in folders of libraries, and not worth a word each.
bool may_be_linked_elf(const std::string& path) {
  const Descriptor file = open_regular_file(path);
  Elf64_Ehdr header = {};
  if (!file) return true;  // checking it will say why it cannot be read
  return read(file.get(), &header, sizeof header) >= SELFMAG && std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
         header.e_type != ET_REL;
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

}  // namespace

CheckOutcome check_paths(const CheckOptions& options, std::FILE* out) {
  const std::vector<Input> inputs = list_inputs(options.paths);
  CheckOutcome outcome;
  Totals totals;
  std::vector<FileFindings> all;
  StatusLine status;
  for (const Input& input : inputs) {
    FileFindings findings = {input.path};
    try {
      findings = check_file(input.path, [&](uint64_t done, uint64_t total) {
        if (!status.is_due()) return;
        status.show(fmt::format("file {} of {}, function {} of {}: {}", &input - inputs.data() + 1, inputs.size(), done,
                                total, printable(base_name(input.path))));
      });
    } catch (const Failure& failure) {
      findings.error = failure.what();
      outcome.missed_a_path |= input.named;
    }
    totals.add(findings);
    if (!options.json || !findings.error.empty()) status.clear();
    if (!findings.error.empty()) fmt::print(stderr, "unspool: {}\n", printable(findings.error));
    if (options.json) {
      all.push_back(std::move(findings));
    } else if (findings.error.empty()) {
      print_findings(findings, options.list_all ? SIZE_MAX : (input.named ? 10 : 0), out);
    }
  }
  status.clear();
  if (options.json) print_findings_json(all, totals, out);
  if (!options.json && inputs.size() > 1) print_totals(totals, out);
  outcome.found_faults = totals.mismatch + totals.faulty_entries > 0;
  outcome.missed_a_path |= totals.files == 0;
  return outcome;
}

}  // namespace unspool::check
