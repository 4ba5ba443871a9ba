# Completes `cargo brine`, and leaves cargo's other commands to whatever completed them before.
# In ~/.bashrc: source <(cargo brine completions bash)

complete -p cargo &>/dev/null || { declare -F _completion_loader >/dev/null && _completion_loader cargo; }
if [[ $(complete -p cargo 2>/dev/null) =~ -F\ ([^ ]+) && ${BASH_REMATCH[1]} != _cargo_brine ]]; then
    _cargo_brine_others=${BASH_REMATCH[1]}
fi

_cargo_brine() {
    local at=1 word words=() meaning
    [[ ${COMP_WORDS[at]} == +* ]] && at=2
    if [[ ${COMP_WORDS[at]} != brine ]] || ((COMP_CWORD <= at)); then
        "${_cargo_brine_others:-:}" "$@"
        return
    fi
    # Bash makes a word of the `=` in `--option=value`.
    for word in "${COMP_WORDS[@]:at+1:COMP_CWORD-at-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    COMPREPLY=()
    while IFS=$'\t' read -r word meaning; do
        COMPREPLY+=("$word")
    done < <(cargo-brine __complete "${words[@]}" "${COMP_WORDS[COMP_CWORD]#=}" 2>/dev/null)
}

complete -o default -F _cargo_brine cargo
