# Bash completion for fabsweep and the fabsweep-* programs.
# Commands, options and choices come from each program's --help, so they cannot go stale.
# shellcheck shell=bash

_fabsweep_offer_words() {
  local word
  for word in "$@"; do
    [[ $word != "$current"* ]] || COMPREPLY+=("$word")
  done
}

# Takes compgen's -f or -d.
_fabsweep_offer_paths() {
  compopt -o filenames 2>/dev/null
  mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

_fabsweep_offer_runs() {
  local i db=sweep.db runs
  for ((i = 1; i < ${#COMP_WORDS[@]} - 1; i++)); do
    [[ ${COMP_WORDS[i]} == --db ]] || continue
    db=${COMP_WORDS[i + 1]}
    [[ $db != = ]] || db=${COMP_WORDS[i + 2]-}
  done
  mapfile -t runs < <(fabsweep runs --db "${db/#\~/$HOME}" 2>/dev/null | awk 'NR > 1 { print $1 }')
  _fabsweep_offer_words "${runs[@]}"
}

# Takes the name that --help gives the value.
_fabsweep_offer_value() {
  local choices
  case $1 in
    FILE | FILE... | PATH) _fabsweep_offer_paths -f ;;
    DIR) _fabsweep_offer_paths -d ;;
    ID) _fabsweep_offer_runs ;;
    *[[:lower:]]*\|* | *_*\|*)
      IFS='|' read -ra choices <<<"$1"
      _fabsweep_offer_words "${choices[@]}"
      ;;
  esac
}

# Takes the command whose --help to read. Fails if the word at the cursor is an operand.
_fabsweep_offer_options() {
  local line options=(--help --version) pattern='^  (--[a-z0-9-]+)( ([^ ]+))?'
  while IFS= read -r line; do
    [[ $line =~ $pattern ]] || continue
    if [[ ${BASH_REMATCH[1]} == "$previous" && ${BASH_REMATCH[3]} ]]; then
      _fabsweep_offer_value "${BASH_REMATCH[3]}"
      return 0
    fi
    options+=("${BASH_REMATCH[1]}")
  done < <("$@" --help 2>/dev/null)
  [[ $current == -* ]] && _fabsweep_offer_words "${options[@]}"
}

_fabsweep() {
  local program=${1/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]}
  local previous=${COMP_WORDS[COMP_CWORD - 1]} word commands
  COMPREPLY=()
  # Bash splits --name=value into three words.
  if [[ $current == = ]]; then
    current=
  elif [[ $previous == = ]]; then
    previous=${COMP_WORDS[COMP_CWORD - 2]}
  fi

  if [[ $program != *fabsweep && $program != *-switches ]]; then
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
      [[ $word != -- || $program != *-launch ]] || program=${program%-launch}-run
    done
    _fabsweep_offer_options "$program"
  elif ((COMP_CWORD == 1)); then
    mapfile -t commands < <("$program" --help 2>/dev/null |
      awk '/^Commands:/ { inside = 1; next } !NF { inside = 0 } inside { print $1 }')
    _fabsweep_offer_words "${commands[@]}" --help --version
  elif ! _fabsweep_offer_options "$program" "${COMP_WORDS[1]}"; then
    case ${COMP_WORDS[1]} in
      import) _fabsweep_offer_paths -f ;;
      diff) _fabsweep_offer_runs ;;
    esac
  fi
  return 0
}

complete -F _fabsweep fabsweep fabsweep-run fabsweep-launch fabsweep-cordon fabsweep-switches
