//! The commands. Parsing, help, completions and suggestions all read this one table.

use super::options::Group::{self, Compiling, Debugging, Saving, Testing, Watching};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Build,
    Run,
    Test,
    Bench,
    Rustc,
    Install,
    Nextest,
    Check,
    Clippy,
    Clean,
    Watch,
    Pgo,
    Image,
    Explain,
    Enable,
    Disable,
    Cache,
    Doctor,
    Completions,
    Replay,
}

/// A row of [`COMMANDS`].
pub struct Description {
    pub subcommand: Subcommand,
    pub name: &'static str,
    pub alias: Option<&'static str>,
    /// What follows the name in the list of commands.
    pub operands: &'static str,
    /// The words that the first operand may be, if they are few.
    pub choices: &'static [&'static str],
    pub summary: &'static str,
    /// What its own help adds to the summary.
    pub details: &'static str,
    pub examples: &'static [&'static str],
    /// The groups of brine's options that mean something to it.
    pub groups: &'static [Group],
    pub cargo_options: CargoOptions,
}

/// Which of cargo's options a command takes.
#[derive(Clone, Copy)]
pub enum CargoOptions {
    /// All those of this command of cargo's, which judges them.
    Of(&'static str),
    Only(&'static [&'static str]),
}

const BUILDING: Description = Description {
    subcommand: Subcommand::Build,
    name: "",
    alias: None,
    operands: "",
    choices: &[],
    summary: "",
    details: "",
    examples: &[],
    groups: &[Compiling, Debugging],
    cargo_options: CargoOptions::Of("build"),
};
const PLAIN: Description =
    Description { groups: &[], cargo_options: CargoOptions::Only(&[]), ..BUILDING };

/// In the order of the help.
pub const COMMANDS: &[Description] = &[
    Description {
        subcommand: Subcommand::Build,
        name: "build",
        alias: Some("b"),
        summary: "Compile the project into target/brine/",
        details: "Programs go to target/brine/TARGET/PROFILE/, and the last lines name them.",
        examples: &[
            "build --release",
            "build --release --emit graph,asm --emit-fn my_crate::parse",
        ],
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Run,
        name: "run",
        alias: Some("r"),
        summary: "Build and run a binary or an example",
        details: "The program gets the words after `--`, the terminal and the command's signals.",
        examples: &["run --release -- input.txt"],
        cargo_options: CargoOptions::Of("run"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Test,
        name: "test",
        alias: Some("t"),
        summary: "Build and run the tests, doctests included",
        examples: &["test --workspace", "test --affected", "test parser -- --nocapture"],
        groups: &[Testing, Compiling, Debugging],
        cargo_options: CargoOptions::Of("test"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Bench,
        name: "bench",
        summary: "Build and run the benchmarks",
        examples: &["bench --bench parse"],
        cargo_options: CargoOptions::Of("bench"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Rustc,
        name: "rustc",
        summary: "Build, with further options for rustc after `--`",
        examples: &["rustc --release --lib --crate-type cdylib", "rustc -- -Ctarget-cpu=native"],
        cargo_options: CargoOptions::Of("rustc"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Install,
        name: "install",
        summary: "Build a program with brine, and install it",
        details: "This is `cargo install`, with brine as its rustc wrapper.",
        examples: &["install ripgrep", "install --path ."],
        cargo_options: CargoOptions::Of("install"),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Nextest,
        name: "nextest",
        operands: "run",
        choices: &["run", "list", "archive"],
        summary: "Build the tests and run them with cargo-nextest",
        details: "`nextest list` and `nextest archive` build with brine too.",
        examples: &["nextest run --workspace"],
        cargo_options: CargoOptions::Of("nextest run"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Check,
        name: "check",
        alias: Some("c"),
        summary: "Run `cargo check`, which has no code for brine to compile",
        cargo_options: CargoOptions::Of("check"),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Clippy,
        name: "clippy",
        summary: "Run `cargo clippy`, likewise",
        cargo_options: CargoOptions::Of("clippy"),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Clean,
        name: "clean",
        summary: "Remove what brine built",
        details: "It removes target/brine/, or a part of it, and nothing that plain cargo built.",
        examples: &["clean", "clean --release -p my-crate"],
        cargo_options: CargoOptions::Of("clean"),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Watch,
        name: "watch",
        operands: "[COMMAND]",
        choices: &["build", "run", "test", "bench", "check", "clippy", "nextest"],
        summary: "Repeat a command whenever a file that the build reads changes",
        details: "COMMAND is build (the default), run, test, bench, check, clippy or nextest run, with \
                  any of its options.\nWhile no program is running, r starts another round and q quits.",
        examples: &[
            "watch run --release -- --port 8080",
            "watch --clear clippy",
            "watch --watch templates --ignore '*.log' run",
        ],
        groups: &[Watching, Compiling, Debugging],
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Pgo,
        name: "pgo",
        operands: "COMMAND",
        choices: &["run", "test", "bench"],
        summary: "Run programs that count what they do, for optimised builds to learn from",
        details: "COMMAND is run, test or bench, with any of its options. It builds in release, unless \
                  you give --profile.\nThe counts are added to brine.pgo, beside the workspace's Cargo.toml.",
        examples: &["pgo run -- typical-input.txt", "pgo test --workspace", "pgo bench"],
        cargo_options: CargoOptions::Of("run"),
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Image,
        name: "image",
        operands: "FILE",
        summary: "Build, and save the program as raw bytes (.bin), Intel HEX (.hex) or UF2 (.uf2)",
        examples: &[
            "image --release --target aarch64-unknown-none flash.bin",
            "image --release --family rp2040 flash.uf2",
        ],
        groups: &[Saving, Compiling, Debugging],
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Explain,
        name: "explain",
        operands: "FUNCTION",
        summary: "Build in release, and write a page that shows the function after each phase",
        details: "It prints the page's path.",
        examples: &["explain my_crate::parse"],
        ..BUILDING
    },
    Description {
        subcommand: Subcommand::Enable,
        name: "enable",
        summary: "Make plain cargo, and every tool that calls it, build with brine",
        details: "It edits the workspace's .cargo/config.toml. A wrapper such as sccache is still \
                  called.\nFor one command, set RUSTC_WRAPPER=cargo-brine instead.",
        examples: &["enable", "enable --global"],
        cargo_options: CargoOptions::Only(&["--global"]),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Disable,
        name: "disable",
        summary: "Undo `enable`",
        examples: &["disable", "disable --global"],
        cargo_options: CargoOptions::Only(&["--global"]),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Cache,
        name: "cache",
        operands: "[clear]",
        choices: &["clear"],
        summary: "Show the cache, its hits and its misses, or empty it",
        details: "BRINE_CACHE_DIR moves the cache, and BRINE_CACHE_SIZE limits it.",
        examples: &["cache", "cache clear"],
        cargo_options: CargoOptions::Only(&["--manifest-path", "--target-dir", "--config"]),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Doctor,
        name: "doctor",
        summary: "Check the toolchain, and what each target needs",
        details: "It fails only if something is missing that a build here would need.",
        examples: &["doctor --target aarch64-unknown-linux-gnu"],
        cargo_options: CargoOptions::Only(&["--target", "--config"]),
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Completions,
        name: "completions",
        operands: "SHELL",
        choices: &["bash", "fish", "zsh"],
        summary: "Print the completion script for bash, fish or zsh",
        details: "The script's first lines say where to put it.",
        examples: &["completions fish > ~/.config/fish/conf.d/cargo-brine.fish"],
        ..PLAIN
    },
    Description {
        subcommand: Subcommand::Replay,
        name: "replay",
        operands: "DIR",
        summary: "Repeat a link that --save-links saved",
        details: "With `-- TEST`, it finds the function whose optimisation makes the command TEST \
                  fail.\n`{}` in TEST is the program.",
        examples: &["replay links/app --verify", "replay links/app -- {} input.txt"],
        cargo_options: CargoOptions::Only(&["--quiet"]),
        ..BUILDING
    },
];

impl Subcommand {
    pub fn named(name: &str) -> Option<Self> {
        let is_named = |row: &&Description| row.name == name || row.alias == Some(name);
        COMMANDS.iter().find(is_named).map(|row| row.subcommand)
    }

    pub fn description(self) -> &'static Description {
        COMMANDS.iter().find(|row| row.subcommand == self).expect("each command has a row")
    }

    pub fn name(self) -> &'static str {
        self.description().name
    }

    /// Whether it is listed only because `watch` can repeat it.
    pub fn is_cargos_own(self) -> bool {
        matches!(self, Self::Check | Self::Clippy)
    }

    pub fn see_help(self) -> String {
        format!("see `cargo brine {} --help`", self.name())
    }
}
