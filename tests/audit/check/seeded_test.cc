// Real binaries: as they are, with faults seeded into their tables, and with random damage.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "audit/check/file_checker.h"
#include "audit/check/mutations.h"
#include "harness/process.h"
#include "harness/system_binaries.h"
#include "support/failure.h"

namespace unspool::test {
namespace {

const std::string python = "/usr/bin/python3";

TEST(RealBinaries, CompilersTablesAgreeAndNearlyAllAreDecided) {
  for (const std::string& path : {system_binary("cc1plus"), python, system_binary("libstdc++.so.6")}) {
    const check::FileFindings findings = check::check_file(path);
    EXPECT_GT(findings.agreeing, 1000) << path;
    EXPECT_EQ(findings.mismatches.size(), 0) << text_of(findings);
    EXPECT_LE(findings.undecided.size() * 99, findings.agreeing) << text_of(findings);
  }
}

void expect_seeded_faults_found(const std::string& path, size_t most_functions = 3000) {
  const std::pair<Mutation, const char*> kinds[] = {
      {Mutation::cfa_offset, "CFA offset"},
      {Mutation::cfa_register, "CFA register"},
      {Mutation::slot, "slot"},
      {Mutation::saved_register, "saved register"},
      {Mutation::dropped_cfa_change, "dropped CFA change"},
      {Mutation::dropped_save, "dropped save"},
      {Mutation::dropped_restore_state, "dropped restore_state"},
      {Mutation::late_row, "late row"},
      {Mutation::early_row, "early row"},
  };
  const TempFolder folder;
  Mutator mutator(path, most_functions);
  for (const auto& [mutation, name] : kinds) {
    std::set<uint64_t> missed = mutator.write_copy(mutation, folder, "copy");
    const size_t seeded = missed.size();
    for (const check::Mismatch& found : check::check_file(folder / "copy").mismatches)
      missed.erase(found.function.start);
    std::string starts;
    for (const uint64_t start : missed) starts += fmt::format(" {:#x}", start);
    fmt::print("{}: {} of {} found\n", name, seeded - missed.size(), seeded);
    EXPECT_GT(seeded, 100) << name;
    EXPECT_LE(missed.size() * 100, seeded) << name << " was missed in" << starts.substr(0, 300);
  }
}

TEST(SeededFaults, AreFoundInLibstdcxx) { expect_seeded_faults_found(system_binary("libstdc++.so.6")); }

TEST(SeededFaults, AreFoundInPython) { expect_seeded_faults_found(python); }

const std::string foreign_triples[] = {"aarch64-linux-gnu", "riscv64-linux-gnu"};

TEST(RealBinaries, NearlyAllOfTheOtherArchitecturesLibrariesAgree) {
  for (const std::string& triple : foreign_triples) {
    for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
      const check::FileFindings findings = check::check_file(cross_library(triple, name));
      EXPECT_GT(findings.agreeing, 500) << triple;
      EXPECT_LE((findings.mismatches.size() + findings.undecided.size()) * 50, findings.agreeing) << text_of(findings);
    }
  }
}

TEST(SeededFaults, AreFoundOnAArch64) {
  expect_seeded_faults_found(cross_library("aarch64-linux-gnu", "libstdc++.so.6"), 1500);
}

TEST(SeededFaults, AreFoundOnRiscV) {
  expect_seeded_faults_found(cross_library("riscv64-linux-gnu", "libstdc++.so.6"), 1500);
}

// For `bench/check --seeded`.
TEST(SeededFaults, DISABLED_AreFoundInEveryFunctionOfTheOtherArchitectures) {
  for (const std::string& triple : foreign_triples) {
    for (const char* name : {"libc.so.6", "libstdc++.so.6"}) {
      fmt::print("{} for {}\n", name, triple);
      expect_seeded_faults_found(cross_library(triple, name), SIZE_MAX);
    }
  }
}

TEST(SeededFaults, ADroppedChangeOfSigningIsFound) {
  const Built program("idioms.cc", {"-O2", "-mbranch-protection=standard"}, "aarch64-linux-gnu-g++");
  std::set<uint64_t> missed =
      Mutator(program.path(), SIZE_MAX).write_copy(Mutation::dropped_signing, program.folder(), "copy");
  EXPECT_GT(missed.size(), 10);
  for (const check::Mismatch& found : check::check_file(program.folder() / "copy").mismatches)
    missed.erase(found.function.start);
  EXPECT_THAT(missed, testing::IsEmpty());
}

TEST(RandomDamage, EndsInFindingsOrARefusal) {
  const Built program("idioms.cc", {"-O2", "-g", "-Wa,--gsframe", "-no-pie"}, "g++");
  const std::string original = contents_of(program.path());
  std::vector<FileRange> targets = {{0, 1024}, {original.size() - 2560, 2560}};  // the headers, at either end
  for (const char* name : {".text", ".rodata", ".eh_frame", ".gcc_except_table", ".sframe"}) {
    targets.push_back(section_of(program.path(), name));
  }
  std::mt19937 random(1);
  int refused = 0;
  int with_mismatches = 0;
  for (size_t round = 0; round < 1400; ++round) {
    const FileRange& target = targets[round % targets.size()];
    std::string bytes = original;
    for (uint64_t count = 1 + random() % 24; count > 0; --count) {
      bytes[target.offset + random() % target.size] = static_cast<char>(random());
    }
    try {
      with_mismatches += check::check_file(program.folder().write("damaged", bytes)).mismatches.empty() ? 0 : 1;
    } catch (const Failure& failure) {
      EXPECT_THAT(failure.what(), testing::HasSubstr("damaged"));  // it names the file
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(with_mismatches, 100);
}

}  // namespace
}  // namespace unspool::test
