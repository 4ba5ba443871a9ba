#compdef cargo-brine
# Completes `cargo brine`. Save it as `_cargo-brine` in a folder of $fpath, where cargo's own
# completion looks for it.

local line
local -a found
for line in ${(f)"$(cargo-brine __complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"}; do
    found+=("${${${line//:/\\:}%$'\t'}/$'\t'/:}")
done
if (( $#found )); then
    _describe 'cargo brine' found
else
    _default
fi
