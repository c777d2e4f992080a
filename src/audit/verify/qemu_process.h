#pragma once

// A program under qemu-user, held at its first instruction. Its addresses are those of the emulator's own process, so
// its memory and mappings are read from there, which is much faster than through the stub.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "audit/verify/gdb_connection.h"
#include "target/child.h"
#include "target/procfs.h"

namespace unspool::verify {

// A program of another architecture, and what runs it here.
struct ForeignProgram {
  uint16_t machine = 0;
  std::string path;
  std::string emulator;
  std::string sysroot;  // holds its loader and libraries
};

// Nothing if `name` is this machine's own, or no program that we emulate. An empty `sysroot` is looked for. Throws
// Failure if the emulator or the program's loader is missing.
std::optional<ForeignProgram> find_foreign_program(const std::string& name, const std::string& sysroot);

// Destroying it kills the emulator.
class QemuProcess {
 public:
  // Throws Failure if it does not start.
  QemuProcess(const ForeignProgram& program, const std::vector<std::string>& command);

  pid_t pid() const { return child_->pid(); }
  GdbConnection& stub() { return stub_; }

  // Those of the program's own architecture. The emulator never executes them, so all are taken to be executable.
  std::vector<target::MappingInfo> mapped_binaries();

  // Hangs up and waits for the exit status. Nothing if the user asks to quit first.
  std::optional<int> finish();

 private:
  struct Emulator : target::Child {
    using Child::Child;
    ~Emulator();
  };

  uint16_t machine_;
  GdbConnection stub_;
  std::optional<Emulator> child_;  // killed before the stub hangs up, or it would run on
  std::map<std::pair<std::string, uint64_t>, uint16_t> machines_;  // by path and inode
};

}  // namespace unspool::verify
