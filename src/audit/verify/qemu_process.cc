#include "audit/verify/qemu_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "audit/verify/quit_request.h"
#include "support/failure.h"

namespace unspool::verify {
namespace {

constexpr useconds_t polling_interval = 1000;

// Whoever connects to the stub controls the program, so its socket lies where only we can reach it.
class PrivateFolder {
 public:
  PrivateFolder() {
    const char* parent = std::getenv("TMPDIR");
    if (parent == nullptr || *parent != '/') parent = "/tmp";
    path_ = fmt::format("{}/unspool-XXXXXX", parent);
    if (mkdtemp(path_.data()) == nullptr) {
      throw Failure("cannot make a folder in {}: {}; set TMPDIR", parent, error_text());
    }
  }
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

void kill_and_reap(target::Child& child) {
  if (child.status()) return;
  kill(child.pid(), SIGKILL);
  while (waitpid(child.pid(), nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

QemuProcess::QemuProcess(const ForeignProgram& program, const std::vector<std::string>& command)
    : machine_(program.machine) {
  const PrivateFolder folder;
  const std::string socket = folder.path() + "/stub";
  std::vector<std::string> words = {program.emulator, "-g", socket, "-0", command[0]};
  words.insert(words.end(), {"-L", program.sysroot, "--", program.path});
  words.insert(words.end(), command.begin() + 1, command.end());
  child_.emplace(words).release();
  catch_requests_to_quit();
  try {
    while (!stub_.connect(socket)) {
      if (const std::optional<int> status = child_->status()) {
        throw Failure("{} could not start {}, and ended with status {}", program.emulator, command[0], *status);
      }
      if (quit_requested != 0) throw Failure("interrupted while {} started", program.emulator);
      usleep(polling_interval);
    }
  } catch (const Failure&) {
    kill_and_reap(*child_);
    throw;
  }
}

QemuProcess::~QemuProcess() { kill_and_reap(*child_); }

std::vector<target::MappingInfo> QemuProcess::mapped_binaries() {
  std::vector<target::MappingInfo> binaries;
  for (target::MappingInfo& mapping : target::read_mappings(pid())) {
    if (!mapping.path.starts_with('/')) continue;
    const auto [machine, is_new] = machines_.try_emplace({mapping.path, mapping.inode});
    if (is_new) machine->second = machine_of_file(mapping.path);
    mapping.executable = true;
    if (machine->second == machine_) binaries.push_back(std::move(mapping));
  }
  return binaries;
}

std::optional<int> QemuProcess::finish() {
  stub_.close();
  while (!child_->status() && quit_requested == 0) usleep(polling_interval);
  return child_->status();
}

}  // namespace unspool::verify
