//! Judges from its text whether a script that stands before rustc acts only on its arguments and variables.
//!
//! Any other may read a file, and from it add flags for just some crates. Running it would not show that,
//! short of compiling each crate. The shell's syntax is followed only loosely: what is in doubt may read files.

use super::call::lists;

const SHELLS: &str = "bash dash sh";
/// What follows one of these is a command again.
const PREFIXES: &str = "! do elif else env exec if nice then until while {";
const COMMANDS: &str = ": [ [[ } basename break case continue dirname done echo esac exit export false fi \
                        for printf rustc sccache set shift test true unset";
/// The operators of `test` that do not look at files.
const PLAIN_TESTS: &str = "-a -eq -ge -gt -le -lt -n -ne -o -z";

pub fn reads_no_file(text: &str) -> bool {
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let mut words = interpreter.unwrap_or_default().split_whitespace().map(base_name);
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let lines: Vec<String> = lines
        .map(|line| line.replace(['"', '\''], "").replace(">&", ">").replace("$@", "$*"))
        .collect();
    let is_given =
        |word: &str| word.strip_prefix('$').is_some_and(|name| is_argument(name, &lines));
    words.find(|&word| word != "env").is_some_and(|shell| lists(SHELLS, shell))
        && lines.iter().all(|line| is_plain_line(line, &is_given))
}

/// Whether a variable can only hold the command that the script was given.
fn is_argument(name: &str, lines: &[String]) -> bool {
    let words = lines.iter().flat_map(|line| line.split([' ', '\t', ';', '&', '|', '(', ')']));
    let mut values = words.filter_map(|word| word.strip_prefix(name)?.strip_prefix('=')).peekable();
    lists("* 1", name) || values.peek().is_some() && values.all(|value| value == "$1")
}

fn is_plain_line(line: &str, is_given: &dyn Fn(&str) -> bool) -> bool {
    // rustc reads arguments from `@file`.
    !line.contains(['<', '`', '@'])
        && line.split(';').all(|it| is_plain_list(without_pattern(it), is_given))
}

/// Removes the `case WORD in` and the `PATTERN)` that a list of commands may start with.
fn without_pattern(list: &str) -> &str {
    list.split_once(')').filter(|(before, _)| !before.contains('(')).map_or(list, |(_, rest)| rest)
}

fn is_plain_list(list: &str, is_given: &dyn Fn(&str) -> bool) -> bool {
    list.split(['&', '|', '(']).all(|command| {
        let is_prefix = |word: &&str| lists(PREFIXES, word) || word.contains('=');
        let mut words = command.split_whitespace().skip_while(is_prefix);
        let Some(program) = words.next() else { return true };
        let is_pattern = |word: &str| word.replace("$*", "").replace("$?", "").contains(['*', '?']);
        match base_name(program) {
            "[" | "[[" | "test" => words.all(|word| {
                !word.starts_with('-') || word.starts_with("--") || lists(PLAIN_TESTS, word)
            }),
            name => (is_given(program) || lists(COMMANDS, name)) && !words.any(is_pattern),
        }
    })
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_is_trusted_only_with_commands_that_read_no_file() {
        let judge = |body: &str| super::reads_no_file(&format!("#!/usr/bin/env bash\n{body}\n"));
        for plain in [
            "# It's a (short) <note>\nexec \"$@\" --cfg a",
            "[ -z \"$NAME\" ] || echo $2 >> '/a b/log' 2>&1\nexec /opt/bin/rustc \"$@\"",
            "rustc=$1; shift\ncase \"$*\" in *--crate-name*|x) echo \"$*\" >>log;; esac\n\"$rustc\" \"$@\"",
            "for a in \"$@\"; do\n if [ \"$a\" = --test ]; then A=$(basename $a); fi\ndone",
        ] {
            assert!(judge(plain), "{plain}");
        }
        for reading in [
            "exec \"$@\" $(cat flags)",
            "F=$(cat flags) exec \"$@\"",
            "case $3 in user) F=`cat flags`;; esac",
            "case $3 in user) . ./flags;; esac",
            "read F <flags",
            "exec \"$@\" @flags",
            "if [ -e on ]; then set -- \"$@\" -g; fi",
            "for f in flags/*; do :; done",
            "exec other-wrapper \"$@\"",
            "exec \"$(dirname \"$0\")/inner\" \"$@\"",
            "real=/opt/inner; exec \"$real\" \"$@\"",
            "real=$1; [ -z \"$A\" ] || real=other; exec \"$real\" \"$@\"",
            "exec \"$FROM_OUTSIDE\" \"$@\"",
        ] {
            assert!(!judge(reading), "{reading}");
        }
        assert!(!super::reads_no_file("#!/usr/bin/python3\n"));
    }
}
