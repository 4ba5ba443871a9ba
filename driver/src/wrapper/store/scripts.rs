//! Judges from its text whether a script that stands before rustc acts only on its arguments and variables.
//!
//! Any other may read a file, and from it add flags for just some crates. Running it would not show that,
//! short of compiling each crate. The shell's syntax is followed only loosely: what is in doubt may read files.

use super::call::lists;

const SHELLS: &str = "bash dash sh";
/// What follows one of these is a command again.
const PREFIXES: &str = "! do elif else env exec if nice then until while {";
const COMMANDS: &str = ": [ [[ } basename break case continue dirname done echo esac exit export false fi \
                        for printf set shift test true unset";
const COMPILERS: &str = "rustc sccache";
/// The operators of `test` that do not look at files.
const PLAIN_TESTS: &str = "-a -eq -ge -gt -le -lt -n -ne -o -z";

/// `is_compiled` says whether a command's name leads to a program in machine code.
pub fn reads_no_file(text: &str, is_compiled: &dyn Fn(&str) -> bool) -> bool {
    let interpreter = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let mut words = interpreter.unwrap_or_default().split_whitespace().map(base_name);
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let lines: Vec<String> = lines
        .map(|line| line.replace(['"', '\''], "").replace(">&", ">").replace("$@", "$*"))
        .collect();
    let sets_path = lines.iter().flat_map(|it| words_of(it)).any(|it| it.starts_with("PATH="));
    let is_plain = |program: &str| match (program.strip_prefix('$'), base_name(program)) {
        (Some(variable), _) => is_argument(variable, &lines),
        (_, name) if name == program && lists(COMMANDS, name) => true,
        (_, name) if name == program && sets_path => false,
        (_, name) => (lists(COMMANDS, name) || lists(COMPILERS, name)) && is_compiled(program),
    };
    words.find(|&word| word != "env").is_some_and(|shell| lists(SHELLS, shell))
        && lines.iter().all(|line| is_plain_line(line, &is_plain))
}

/// Whether a variable can only hold the command that the script was given.
fn is_argument(name: &str, lines: &[String]) -> bool {
    let words = lines.iter().flat_map(|line| words_of(line));
    let mut values = words.filter_map(|word| word.strip_prefix(name)?.strip_prefix('=')).peekable();
    lists("* 1", name) || values.peek().is_some() && values.all(|value| value == "$1")
}

fn words_of(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', ';', '&', '|', '(', ')'])
}

/// `is_plain` judges a command by its name.
fn is_plain_line(line: &str, is_plain: &dyn Fn(&str) -> bool) -> bool {
    // rustc reads arguments from `@file`.
    !line.contains(['<', '`', '@'])
        && line.split(';').all(|it| is_plain_list(without_pattern(it), is_plain))
}

/// Removes the `case WORD in` and the `PATTERN)` that a list of commands may start with.
fn without_pattern(list: &str) -> &str {
    list.split_once(')').filter(|(before, _)| !before.contains('(')).map_or(list, |(_, rest)| rest)
}

fn is_plain_list(list: &str, is_plain: &dyn Fn(&str) -> bool) -> bool {
    list.split(['&', '|', '(']).all(|command| {
        let is_prefix = |word: &&str| lists(PREFIXES, word) || word.contains('=');
        let mut words = command.split_whitespace().skip_while(is_prefix);
        let Some(program) = words.next() else { return true };
        let is_pattern = |word: &str| word.replace("$*", "").replace("$?", "").contains(['*', '?']);
        match base_name(program) {
            "[" | "[[" | "test" => words.all(|word| {
                !word.starts_with('-') || word.starts_with("--") || lists(PLAIN_TESTS, word)
            }),
            _ => is_plain(program) && !words.any(is_pattern),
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
        let is_compiled = |program: &str| !program.starts_with("/scripts");
        let judge = |body: &str| {
            super::reads_no_file(&format!("#!/usr/bin/env bash\n{body}\n"), &is_compiled)
        };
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
            "exec /scripts/rustc \"$@\"",
            "PATH=/scripts exec sccache \"$@\"",
            "exec other-wrapper \"$@\"",
            "exec \"$(dirname \"$0\")/inner\" \"$@\"",
            "real=/opt/inner; exec \"$real\" \"$@\"",
            "real=$1; [ -z \"$A\" ] || real=other; exec \"$real\" \"$@\"",
            "exec \"$FROM_OUTSIDE\" \"$@\"",
        ] {
            assert!(!judge(reading), "{reading}");
        }
        assert!(!super::reads_no_file("#!/usr/bin/python3\n", &is_compiled));
    }
}
