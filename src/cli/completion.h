#pragma once

// What `unspool --complete WORD...` tells the completion scripts in packaging/.

#include <span>

namespace CLI {
class App;
}

namespace unspool::cli {

// `words` follow the tool's name on a shell's line, and the last is being typed. Prints each candidate for it, a tab
// and its description. Where nothing is printed, the scripts complete a file.
void print_completions(const CLI::App& app, std::span<char*> words);

}  // namespace unspool::cli
