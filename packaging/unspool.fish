# The tool completes its subcommands, options and their choices. A command follows "--", and anything else is a file.

function __unspool_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    if set -l dashes (contains --index -- -- $words)
        set -e words[1..$dashes]
        complete --do-complete (string join -- ' ' (string escape -- $words) "$word")
    else
        $words[1] --complete $words[2..] "$word" 2>/dev/null | string match '*'; or __fish_complete_path "$word"
    end
end

complete --command unspool --no-files --arguments '(__unspool_complete)'
