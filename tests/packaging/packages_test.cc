// The packages of this build, unpacked in a folder.

#include <gmock/gmock.h>
#include <unistd.h>

#include "harness/files.h"
#include "harness/process.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

class Package : public testing::Test {
 protected:
  std::string shell(const std::string& script) const {
    return output_of({"bash", "-ec", script, program_path("chain")}, {.folder = folder_.path()});
  }

  // Leaves the prefix in `usr`.
  void unpack(const std::string& generator, const std::string& script) const {
    output_of({CPACK_COMMAND, "-G", generator, "--config", build_path("CPackConfig.cmake"), "-B", folder_.path()});
    shell(script);
  }

  void expect_to_record() const {
    for (const std::string engine : {"signal", "perf", "bpf"}) {
      if (engine == "bpf" && geteuid() != 0) continue;
      EXPECT_THAT(shell("usr/bin/unspool record --engine " + engine + " -- $0; usr/bin/unspool report --format folded"),
                  HasSubstr("main;outer;middle;spin"));
    }
  }

  TempFolder folder_;
};

TEST_F(Package, DebRecordsOnEveryEngineAndNamesWhatItNeeds) {
  unpack("DEB", "dpkg-deb --extract unspool_*.deb .");
  expect_to_record();
  EXPECT_THAT(shell("dpkg-deb --field unspool_*.deb Depends"),
              AllOf(HasSubstr("libbpf1"), HasSubstr("libdw1"), HasSubstr("libsqlite3-0")));
  shell("test -f usr/lib/systemd/system/unspool-agent.service");
}

TEST_F(Package, TarballRecordsAndHasManPagesAndCompletion) {
  unpack("TGZ", "mkdir usr; tar -xf unspool-*.tar.gz -C usr --strip-components=1");
  expect_to_record();
  EXPECT_EQ(shell("for page in usr/share/man/man1/*; do groff -man -Tascii -ww -z $page 2>&1; done"), "");
  EXPECT_THAT(shell("groff -man -Tascii -P-cbou usr/share/man/man1/unspool-trace.1"),
              ContainsRegex("--slower-than TIME\n +Keep only calls"));

  const std::string broken_links = R"sh(cd usr/share/doc/unspool
    grep -roP --include '*.md' '\]\(\K[^):#]+(?=[)#])' . |
      while IFS=: read -r page link; do test -e "${page%/*}/$link" || echo "$page $link"; done)sh";
  EXPECT_EQ(shell(broken_links), "");

  const auto complete = [&](const std::string& words) {
    return shell("source usr/share/bash-completion/completions/unspool; COMP_WORDS=(usr/bin/unspool " + words +
                 R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
                 _unspool usr/bin/unspool "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || :; echo -n "${COMPREPLY[*]}")");
  };
  EXPECT_EQ(complete("re"), "record report");
  EXPECT_EQ(complete("record --no"), "--no-symbols");
  EXPECT_EQ(complete("report --format f"), "folded firefox");
  EXPECT_EQ(complete("record -- ls --no"), "");
}

}  // namespace
}  // namespace unspool::test
