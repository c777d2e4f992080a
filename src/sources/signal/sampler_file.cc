#include "sources/signal/sampler_file.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "support/failure.h"

namespace unspool::sources {
namespace {

namespace fs = std::filesystem;

std::string find_sampler() {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (error) throw Failure("cannot read /proc/self/exe ({}); mount /proc", error.message());
  const fs::path built = folder / UNSPOOL_SAMPLER_NAME;
  const fs::path installed = (folder / UNSPOOL_SAMPLER_FOLDER / UNSPOOL_SAMPLER_NAME).lexically_normal();
  for (const std::string path : {built, installed}) {
    if (access(path.c_str(), R_OK) != 0) continue;
    if (path.find_first_of(" :$") == std::string::npos) return path;
    throw Failure("LD_PRELOAD cannot name {}; install unspool under a path with no space, colon or dollar sign", path);
  }
  throw Failure("the sampler is at neither {} nor {}; install unspool again", built.string(), installed.string());
}

}  // namespace

std::vector<std::string> preload_settings(const SamplerRing& ring) {
  const char* own = std::getenv("LD_PRELOAD");
  return {fmt::format("LD_PRELOAD={}{}", own != nullptr && *own != '\0' ? own + std::string(":") : "", find_sampler()),
          fmt::format("{}={}", preload::ring_variable, ring.address())};
}

bool is_sampler(std::string_view path) { return path.ends_with("/" UNSPOOL_SAMPLER_NAME); }

}  // namespace unspool::sources
