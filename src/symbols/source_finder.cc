#include "symbols/source_finder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "support/clock.h"
#include "support/file_bytes.h"
#include "support/privilege.h"
#include "support/untrusted_path.h"

namespace unspool::symbols {
namespace {

constexpr off_t largest_source = 32 << 20;
constexpr size_t most_lines = 1'000'000;
constexpr size_t longest_source_path = 4096;

// Those up to `maybe_newer` accept a candidate. The most informative come first.
enum class Verdict : uint8_t {
  same,
  unchecked,
  maybe_newer,
  other_checksum,
  too_short,
  newer,
  is_private,
  foreign_link,
  unreadable,
  missing,
};

const char* caveat_of(Verdict verdict) {
  switch (verdict) {
    case Verdict::same: return "";
    case Verdict::unchecked: return "shown unchecked, as no checksum or time proves that this text was compiled";
    case Verdict::maybe_newer: return "shown unchecked; the text is wrong if it has changed, as its time suggests";
    case Verdict::other_checksum:
      return "changed since the build (by its MD5), and not shown; give the old source with --source-dir";
    case Verdict::too_short:
      return "changed since the build (it has too few lines), and not shown; give the old source with --source-dir";
    case Verdict::newer:
      return "changed since the build (by its time), and not shown; if the text is the same, give its folder with "
             "--source-dir";
    case Verdict::is_private:
      return "private, and not shown while the tool has privilege; to allow it, give its folder with --source-dir";
    case Verdict::foreign_link: return "not read, as it lies behind a symbolic link of another user";
    case Verdict::unreadable:
      return "not read, as it is no readable, regular file of at most 32 MB and a million lines";
    case Verdict::missing: break;
  }
  return "not found; --source-dir says where to look for source";
}

struct Candidate {
  std::string path;
  bool is_vouched_for = false;
};

// As compilers count them: a line ends in LF, CRLF or CR.
std::vector<std::string> split_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<std::string> lines;
  while (!text.empty() && lines.size() <= most_lines) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  return lines;
}

// A checkout on another system may differ in its line ends alone.
bool has_checksum(std::string_view text, const std::vector<std::string>& lines, const Md5& sum) {
  return md5_of(text) == sum || std::ranges::any_of(std::array{"\n", "\r\n"}, [&](const char* line_end) {
           std::string converted;
           for (const std::string& line : lines) converted.append(line).append(line_end);
           return md5_of(converted) == sum;
         });
}

Verdict judge_by_times(const Candidate& candidate, const struct stat& status, const BuildFacts& build) {
  // Else a recording could put any file that root may read into a page.
  const bool is_privileged = geteuid() == 0 || has_any_capability();
  if (is_privileged && (status.st_mode & S_IROTH) == 0 && !candidate.is_vouched_for) return Verdict::is_private;
  if (to_ns(status.st_mtim) > std::min(build.built_unix_ns.value_or(UINT64_MAX), build.recorded_unix_ns))
    return candidate.is_vouched_for ? Verdict::maybe_newer : Verdict::newer;
  // A file that is moved or copied into place may bring an old time with it.
  const bool is_in_place =
      !candidate.is_vouched_for && candidate.path.starts_with('/') && to_ns(status.st_ctim) <= build.recorded_unix_ns;
  return is_in_place && build.built_unix_ns ? Verdict::same : Verdict::unchecked;
}

Verdict read_candidate(const Candidate& candidate, const std::string& path, uint32_t last_line, const BuildFacts& build,
                       std::vector<std::string>& lines) {
  Descriptor file = open_untrusted_path(candidate.path);
  if (!file && errno == ELOOP) return Verdict::foreign_link;
  if (!file) return errno == EACCES || errno == ENODEV ? Verdict::unreadable : Verdict::missing;
  struct stat status = {};
  if (fstat(file.get(), &status) != 0 || status.st_size > largest_source) return Verdict::unreadable;
  const std::unique_ptr<FileBytes> bytes = FileBytes::load(std::move(file));
  if (!bytes) return Verdict::unreadable;
  const std::string_view text(reinterpret_cast<const char*>(bytes->bytes().data), bytes->bytes().size);
  lines = split_lines(text);
  if (lines.size() > most_lines) return Verdict::unreadable;
  if (const auto sums = build.checksums.find(path); sums != build.checksums.end()) {
    const auto is_its_sum = [&](const Md5& sum) { return has_checksum(text, lines, sum); };
    return std::ranges::all_of(sums->second, is_its_sum) ? Verdict::same : Verdict::other_checksum;
  }
  return lines.size() < last_line ? Verdict::too_short : judge_by_times(candidate, status, build);
}

std::vector<Candidate> candidates_for(const std::string& path, const std::vector<std::string>& folders) {
  std::vector<Candidate> candidates = {{path}};
  const std::string normal = std::filesystem::path("/" + path.substr(0, longest_source_path)).lexically_normal();
  for (size_t slash = 0; slash != std::string::npos; slash = normal.find('/', slash + 1)) {
    for (const std::string& folder : folders) candidates.push_back({folder + normal.substr(slash), true});
  }
  return candidates;
}

}  // namespace

profile::SourceText find_source(const std::string& path, uint32_t last_line, const BuildFacts& build,
                                const std::vector<std::string>& folders) {
  profile::SourceText best = {path};
  Verdict best_verdict = Verdict::missing;
  for (const Candidate& candidate : candidates_for(path, folders)) {
    std::vector<std::string> lines;
    const Verdict verdict = read_candidate(candidate, path, last_line, build, lines);
    // Of those that may be the file, the one with more of its path counts, unless another is proved to be it.
    const bool is_better = best_verdict > Verdict::maybe_newer ? verdict < best_verdict : verdict == Verdict::same;
    if (!is_better) continue;
    best_verdict = verdict;
    best = {candidate.path};
    if (verdict <= Verdict::maybe_newer) best.lines = std::move(lines);
    if (verdict == Verdict::same) break;
  }
  best.caveat = caveat_of(best_verdict);
  return best;
}

}  // namespace unspool::symbols
