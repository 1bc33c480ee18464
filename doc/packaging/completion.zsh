#compdef countertop
# Commands and options come from --help, and names from `countertop list`.

# Not `commands`: that is zsh's table of programs, which completes the word after --.
local program=$words[1] verb= dashes=$words[(i)--]
local -a verbs names

if ((dashes < CURRENT)); then
    shift dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

verbs=(${(f)"$($program --help | sed -n '/^countertop [a-z]/{N; s/^countertop \([a-z]*\).*\n */\1:/p}')"})
((CURRENT > 2 && $verbs[(I)${(b)words[2]}:*])) && verb=$words[2]

case $words[CURRENT-1] in
-e | --event)
    compset -P '*,'
    compadd -- ${${(f)"$($program list events 2>/dev/null)"}%% *}
    ;;
-s | --source)
    if compset -P '*,'; then
        compadd -S '' -- ${(f)"$($program list sources |
            awk -v name=${IPREFIX%%,*} '/^[a-z]/ { source = $1; next } source == name { print $1 }')"}
    else
        compadd -qS , -- ${(f)"$($program list sources | grep -o '^[a-z]\+')"} || _files
    fi
    ;;
-p | --pid) _pids ;;
list) compadd -- ${(s:|:)${${"$($program list --help)"#countertop list }%% *}} ;;
*)
    if [[ $PREFIX == -* ]]; then
        names=(${(f)"$($program $verb --help | sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*  /\2:/p')"})
        [[ $verb == diff ]] && names+=('--vs:the ranges after it are the other side')
        _describe option names
    else
        ((CURRENT == 2)) && _describe command verbs
        _files
    fi
    ;;
esac
