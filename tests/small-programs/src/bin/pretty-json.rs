//! A small command: it parses its arguments, and prints the JSON that they hold.

use clap::{Arg, Command};

fn main() {
    let matches = Command::new("cli").arg(Arg::new("json").required(true)).get_matches();
    let text = matches.get_one::<String>("json").unwrap();
    let value: serde_json::Value = serde_json::from_str(text).unwrap();
    println!("{value:#}");
}
