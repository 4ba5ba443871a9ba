//! `--target universal2-apple-darwin`: cargo builds for both architectures, and its messages say
//! which programs and libraries are then to be joined.

use super::args::Args;
use super::cargo_run::{Cargo, ReadOutput, supervise};
use crate::target::{UNIVERSAL, UNIVERSAL_PARTS};
use crate::{Result, link};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// Whoever reads messages gets cargo's, and then one for each universal artifact.
pub fn build(cargo: &Cargo, args: &Args, read_output: ReadOutput) -> Result<ExitStatus> {
    let formats = args.list("--message-format");
    let wants_messages = formats.iter().any(|format| format.starts_with("json"));
    let mut args = args.clone();
    if !wants_messages && read_output.is_none() {
        args.withhold("--message-format");
        let short = if formats == ["short"] { ",json-diagnostic-short" } else { "" };
        args.cargo.push(format!("--message-format=json-render-diagnostics{short}").into());
    }

    let (mut kept, mut artifacts) = (Vec::new(), Vec::new());
    let is_kept = read_output.is_some();
    let mut pass_on = |line: &[u8], is_message: bool| {
        if is_kept {
            kept.extend([line, b"\n"].concat());
        } else if wants_messages || !is_message {
            _ = std::io::stdout().write_all(&[line, b"\n"].concat());
        }
    };
    let mut last = None;
    let mut read = |output: &mut dyn Read| {
        for line in BufReader::new(output).split(b'\n').map_while(|line| line.ok()) {
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match message["reason"].as_str() {
                Some("build-finished") => last = Some(line),
                reason => pass_on(&line, reason.is_some()),
            }
            artifacts
                .extend(Some(message).filter(|message| message["reason"] == "compiler-artifact"));
        }
    };
    let status = supervise(&mut cargo.command(&args)?, Some(&mut read))?;
    for artifact in artifacts.into_iter().filter(|_| status.success()) {
        if let Some(joined) = join(artifact, &cargo.folders.target)? {
            pass_on(joined.to_string().as_bytes(), true);
        }
    }
    last.inspect(|line| pass_on(line, true));
    if let Some(read) = read_output {
        read(&mut kept.as_slice());
    }
    Ok(status)
}

/// Joins the images of an artifact for the first architecture with their twins, and describes the
/// result. A test or a dependency's library is left alone: its name differs between architectures.
fn join(mut artifact: Value, root: &Path) -> Result<Option<Value>> {
    let executable = artifact["executable"].as_str().map(PathBuf::from);
    let files = artifact["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut joined = Vec::new();
    for file in files.map(Path::new) {
        let Ok(inner) = file.strip_prefix(root.join(UNIVERSAL_PARTS[0])) else { continue };
        let is_image =
            executable.as_deref() == Some(file) || file.extension() == Some("dylib".as_ref());
        let parts = UNIVERSAL_PARTS.map(|target| root.join(target).join(inner));
        let is_final = !inner
            .parent()
            .is_some_and(|folder| folder.iter().skip(1).any(|name| name != "examples"));
        if is_image && is_final && parts.iter().all(|part| part.exists()) {
            let path = root.join(UNIVERSAL).join(inner);
            link::join_universal(&parts, &path)?;
            joined.push(Value::from(path.to_string_lossy()));
        }
    }
    let Some(first) = joined.first() else { return Ok(None) };
    artifact["executable"] = executable.map_or(Value::Null, |_| first.clone());
    artifact["filenames"] = joined.into();
    Ok(Some(artifact))
}
