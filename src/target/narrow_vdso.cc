#include "target/narrow_vdso.h"

#include <elf.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstddef>
#include <vector>

#include "binary/elf32.h"
#include "support/file.h"
#include "target/live_memory.h"
#include "target/procfs.h"

namespace unspool::target {
namespace {

// A whole program, which stops itself.
struct StoppingProgram {
  static constexpr uint32_t base = 0x8048000;

  Elf32_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                       .e_type = ET_EXEC,
                       .e_machine = EM_386,
                       .e_version = EV_CURRENT,
                       .e_entry = base + offsetof(StoppingProgram, code),
                       .e_phoff = offsetof(StoppingProgram, segment),
                       .e_ehsize = sizeof header,
                       .e_phentsize = sizeof segment,
                       .e_phnum = 1};
  Elf32_Phdr segment = {PT_LOAD, 0, base, base, sizeof(StoppingProgram), sizeof(StoppingProgram), PF_R | PF_X, 4096};
  std::array<uint8_t, 28> code = {0xb8, 20,      0, 0, 0, 0xcd, 0x80, 0x89, 0xc3,                 // ebx = getpid()
                                  0xb9, SIGSTOP, 0, 0, 0, 0xb8, 37,   0,    0,    0, 0xcd, 0x80,  // kill(ebx, SIGSTOP)
                                  0xb8, 1,       0, 0, 0, 0xcd, 0x80};                            // exit(ebx)
};

std::shared_ptr<const FileBytes> read_vdso(pid_t pid) {
  const std::vector<MappingInfo> mappings = read_mappings(pid);
  const auto vdso = std::ranges::find(mappings, narrow_vdso_path, &MappingInfo::path);
  if (vdso == mappings.end()) return nullptr;
  std::vector<uint8_t> buffer(std::min<uint64_t>(vdso->end - vdso->start, 1 << 20));
  return binary::widen_x86_file(LiveMemory(pid).read(vdso->start, buffer).moved_to(0));
}

std::shared_ptr<const FileBytes> read_vdso_of_new_process() {
  const StoppingProgram program;
  const Descriptor file(memfd_create("unspool-vdso32", MFD_CLOEXEC));
  if (write(file.get(), &program, sizeof program) != sizeof program) return nullptr;
  std::string path = fmt::format("/proc/self/fd/{}", file.get());
  const std::array<char*, 2> arguments = {path.data(), nullptr};
  pid_t pid = 0;
  int status = 0;
  if (posix_spawn(&pid, path.c_str(), nullptr, nullptr, arguments.data(), &arguments[1]) != 0 ||
      TEMP_FAILURE_RETRY(waitpid(pid, &status, WUNTRACED)) != pid || !WIFSTOPPED(status)) {
    return nullptr;
  }
  std::shared_ptr<const FileBytes> vdso = read_vdso(pid);
  kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));
  return vdso;
}

}  // namespace

std::shared_ptr<binary::Binary> copy_narrow_vdso(pid_t pid) {
  std::shared_ptr<const FileBytes> vdso = read_vdso(pid);
  if (!vdso) {
    static const std::shared_ptr<const FileBytes> own = read_vdso_of_new_process();
    vdso = own;
  }
  return vdso ? binary::Binary::of(std::move(vdso), {nullptr, std::string(narrow_vdso_path)}) : nullptr;
}

}  // namespace unspool::target
