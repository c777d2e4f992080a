# shellcheck shell=bash
# The tool completes its subcommands, options and their choices. A command follows "--", and anything else is a file.

_unspool() {
  local i
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$2")
    return
  done
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null | cut -f 1)
}

complete -o default -F _unspool unspool
