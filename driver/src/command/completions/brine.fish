# Completes `cargo brine`. Save it as ~/.config/fish/conf.d/cargo-brine.fish.

function __cargo_brine_candidates
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    set -e words[1..(contains -i -- brine $words)]
    cargo-brine __complete $words "$partial" 2>/dev/null
end

function __cargo_brine_has_candidates
    contains -- brine (commandline -opc); and __cargo_brine_candidates | string length -q
end

complete -c cargo -n __cargo_brine_has_candidates -f -a '(__cargo_brine_candidates)'
