#include "audit/verify/qemu_process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "audit/tables/inputs.h"
#include "audit/verify/stepper.h"
#include "binary/binary.h"
#include "support/failure.h"
#include "support/text.h"
#include "unwind/arch/emulation.h"
#include "unwind/elf/program_kind.h"

namespace unspool::verify {
namespace {

constexpr useconds_t polling_interval = 1000;

// 0 for anything but a 64-bit ELF file.
uint16_t machine_of_file(const std::string& path) {
  const Elf64_Ehdr header = audit::read_elf_header(open_regular_file(path));
  return header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : 0;
}

std::string search_path(const std::string& name) {
  Path storage;
  return unspool::search_path(name.c_str(), storage);
}

bool exists(const std::string& path) { return path.find('/') != std::string::npos && access(path.c_str(), F_OK) == 0; }

// Empty for a static program.
std::string loader_of(const std::string& path) {
  const std::unique_ptr<binary::Binary> binary = binary::Binary::open(path);
  const Region name = binary->image().find_segment(PT_INTERP);
  const std::string_view text(reinterpret_cast<const char*>(name.data), name.size);
  return std::string(text.substr(0, text.find('\0')));
}

template <class Arch>
std::string find_sysroot(const std::string& path, std::string given) {
  if (const char* prefix = std::getenv("QEMU_LD_PREFIX"); given.empty() && prefix != nullptr) given = prefix;
  const std::string loader = loader_of(path);
  if (given.empty() && (loader.empty() || exists(loader))) return "/";
  std::string sysroot = given.empty() ? fmt::format("/usr/{}-linux-gnu", Emulation<Arch>::qemu_name) : given;
  if (!loader.empty() && !exists(sysroot + loader)) {
    throw Failure("{} needs {}, which is not in {}; install libc6-{}-cross, or name its libc's folder with --sysroot",
                  path, printable(loader), sysroot, Emulation<Arch>::debian_name);
  }
  return sysroot;
}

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

}  // namespace

std::optional<ForeignProgram> find_foreign_program(const std::string& name, const std::string& sysroot) {
  const std::string path = search_path(name);
  const uint16_t machine = exists(path) ? machine_of_file(path) : 0;
  std::optional<ForeignProgram> program;
  if (machine == HostArch::elf_machine) return program;
  visit_architecture(machine, [&]<class Arch>(Arch) {
    if constexpr (Emulated<Arch>) {
      const std::string emulator = search_path(fmt::format("qemu-{}", Emulation<Arch>::qemu_name));
      if (!exists(emulator)) {
        throw Failure("{} is for {}, and needs {} to run here; install qemu-user", name, Arch::name, emulator);
      }
      program = {machine, path, emulator, find_sysroot<Arch>(path, sysroot)};
    }
  });
  return program;
}

QemuProcess::QemuProcess(const ForeignProgram& program, const std::vector<std::string>& command)
    : machine_(program.machine) {
  const PrivateFolder folder;
  const std::string socket = folder.path() + "/stub";
  std::vector<std::string> words = {program.emulator, "-g", socket, "-0", command[0]};
  words.insert(words.end(), {"-L", program.sysroot, "--", program.path});
  words.insert(words.end(), command.begin() + 1, command.end());
  child_.emplace(words).release();
  catch_requests_to_quit();
  while (!stub_.connect(socket)) {
    if (const std::optional<int> status = child_->status()) {
      throw Failure("{} could not start {}, and ended with status {}", program.emulator, command[0], *status);
    }
    if (quit_requested != 0) throw Failure("interrupted while {} started", program.emulator);
    usleep(polling_interval);
  }
}

QemuProcess::Emulator::~Emulator() {
  if (status()) return;
  kill(pid(), SIGKILL);
  while (waitpid(pid(), nullptr, 0) < 0 && errno == EINTR) {
  }
}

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
