# Bash completion. Commands and options come from --help, and names from `countertop list`.
_countertop() {
    local program=$1 word=$2 previous=$3 command= i
    local commands=$("$program" --help | sed -n 's/^countertop \([a-z][a-z]*\).*/\1/p')
    ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands" && command=${COMP_WORDS[1]}
    COMPREPLY=()

    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return
    done

    local names
    case $previous in
    -e | --event) names=$("$program" list events 2>/dev/null | cut -d' ' -f1) ;;
    -s | --source)
        names=$("$program" list sources | awk -v typed="$word" '
            /^[a-z]/ { source = $1; if (typed !~ /,/) print source; next }
            index(typed, source ",") == 1 { lead = typed; sub(/[^,]*$/, "", lead); print lead $1 }')
        [[ $word == *,* ]] && compopt -o nospace 2>/dev/null
        ;;
    list) names=$("$program" list --help | sed -n '1s/^countertop list \([^ ]*\).*/\1/p' | tr '|' '\n') ;;
    *)
        if [[ $word == -* ]]; then
            names=$("$program" $command --help | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p')
            [[ $command == diff ]] && names+=$'\n--vs'
        elif ((COMP_CWORD == 1)); then
            names=$commands
        fi
        ;;
    esac
    # Not compgen -W, which would expand the names.
    local name
    while read -r name; do
        [[ $name && $name == "$word"* ]] && COMPREPLY+=("$name")
    done <<<"$names"
}

complete -o default -F _countertop countertop
