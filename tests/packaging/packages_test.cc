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
using testing::Not;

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

TEST_F(Package, AMovedInstallationRecordsAndHasManPages) {
  unpack("TGZ", "mkdir usr; tar -xf unspool-*.tar.gz -C usr --strip-components=1");
  expect_to_record();
  EXPECT_EQ(shell("for page in usr/share/man/man1/*; do groff -man -Tascii -ww -z $page 2>&1; done"), "");
  EXPECT_THAT(shell("groff -man -Tascii -P-cbou usr/share/man/man1/unspool-trace.1"),
              ContainsRegex("--slower-than TIME\n +Keep only calls"));

  const std::string broken_links = R"sh(cd usr/share/doc/unspool
    grep -roP --include '*.md' '\]\(\K[^):#]+(?=[)#])' . |
      while IFS=: read -r page link; do test -e "${page%/*}/$link" || echo "$page $link"; done)sh";
  EXPECT_EQ(shell(broken_links), "");
}

// Each script takes a line in $LINE, and prints what its shell offers for the last word.
constexpr const char* complete_in_bash = R"sh(
  source usr/share/bash-completion/completions/unspool
  read -ra COMP_WORDS <<<"$LINE"
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _unspool unspool "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" || :
  printf '%s\n' "${COMPREPLY[@]}")sh";

constexpr const char* complete_in_fish = R"sh(
  fish --no-config -c 'set fish_complete_path usr/share/fish/vendor_completions.d; complete --do-complete $LINE' | cut -f 1)sh";

// zsh completes only in its line editor. As that starts, all the matches go into the line, and from there to a file.
constexpr const char* complete_in_zsh = R"sh(
  cat >.zshrc <<'END'
  fpath=($PWD/usr/share/zsh/vendor-completions $fpath)
  autoload compinit; compinit -D -u
  all() { _main_complete; compstate[insert]=all }
  zle -C all complete-word all
  zle-line-init() { LBUFFER=$LINE; zle all; print -rl -- ${${(z)BUFFER}:$((${#${(z)LINE}} - 1))} >offered; BUFFER=exit; zle accept-line }
  zle -N zle-line-init
END
  ZDOTDIR=. zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell >/dev/null'
  cat offered)sh";

TEST_F(Package, CompletesInEachShell) {
  output_of({CMAKE_COMMAND, "--install", build_path(""), "--prefix", folder_.path() + "/usr"});
  const auto complete = [&](const char* script, const std::string& line) {
    return shell("export HOME=$PWD TERM=dumb PATH=$PWD/usr/bin:$PATH LINE='unspool " + line + "'\n{" + script +
                 "\n} | sort | xargs echo -n");
  };
  shell("touch my.db");
  for (const char* script : {complete_in_bash, complete_in_zsh, complete_in_fish}) {
    SCOPED_TRACE(script);
    EXPECT_EQ(complete(script, "re"), "record report");
    EXPECT_EQ(complete(script, "record --no"), "--no-symbols");
    EXPECT_EQ(complete(script, "report --format f"), "firefox folded");
    EXPECT_EQ(complete(script, "record -- unspoo"), "unspool");
    EXPECT_THAT(complete(script, "record -- ls --no"), Not(HasSubstr("--no-symbols")));
    EXPECT_THAT(complete(script, "report --thread T"), Not(HasSubstr("TID")));
    // bash itself completes files where the script offers nothing.
    EXPECT_EQ(complete(script, "report my"), script == complete_in_bash ? "" : "my.db");
  }
}

}  // namespace
}  // namespace unspool::test
