#compdef unspool
# The tool completes its subcommands, options and their choices. A command follows "--", and anything else is a file.

local -a candidates
local -i dashes=${words[(i)--]}
if ((dashes < CURRENT)); then
  shift dashes words
  ((CURRENT -= dashes))
  _normal
  return
fi
candidates=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
candidates=(${candidates%$'\t'})
candidates=(${candidates/$'\t'/:})
_describe unspool candidates || _files
