# shellcheck shell=bash
# Completes subcommands, options and their choices from the tool's own help. Anything else is a file.

_unspool() {
  local tool=$1 word=$2 previous=$3 choices='' i
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; ++i)); do
    [[ ${COMP_WORDS[i]} == -- ]] || continue
    ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    return
  done
  if ((COMP_CWORD == 1)); then
    choices=$("$tool" --help | awk '/^Subcommands:/, /^$/ { if (/^  [a-z]/) print $1 }')
  elif [[ $word == -* ]]; then
    choices=$("$tool" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  -/ { gsub(",", " ", $1); print $1 }')
  elif [[ $previous == --* ]]; then
    choices=$("$tool" "${COMP_WORDS[1]}" --help 2>/dev/null |
      awk -v option="$previous" '$1 == option && $2 ~ /^[a-z].*\|/ { gsub(/\|/, " ", $2); print $2 }')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _unspool unspool
