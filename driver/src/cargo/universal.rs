//! `--target universal2-apple-darwin`: cargo builds for both architectures, and its messages say
//! which programs and libraries are then to be joined.

use super::messages::Products;
use super::supervise;
use crate::{Result, link};
use brine_platform::{UNIVERSAL, UNIVERSAL_PARTS};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

/// The messages are cargo's, and then one for each universal artifact. `root` is the target folder.
pub fn build(cargo: &mut Command, root: &Path, echoes: bool) -> Result<(ExitStatus, Products)> {
    let (mut lines, mut artifacts, mut last) = (Vec::new(), Vec::new(), None);
    let mut read = |output: &mut dyn Read| {
        for line in BufReader::new(output).split(b'\n').map_while(|line| line.ok()) {
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match message["reason"].as_str() {
                Some("build-finished") => last = Some(line),
                _ => lines.push(line),
            }
            artifacts
                .extend(Some(message).filter(|message| message["reason"] == "compiler-artifact"));
        }
    };
    let status = supervise(cargo, Some(&mut read))?;
    for artifact in artifacts.into_iter().filter(|_| status.success()) {
        lines.extend(join(artifact, root)?.map(|joined| joined.to_string().into_bytes()));
    }
    lines.extend(last);
    Ok((status, Products::read(&mut lines.join(&b'\n').as_slice(), echoes)))
}

/// Joins the images of an artifact for the first architecture with their twins, and describes the
/// result. A test or a dependency's library is left alone: its name differs between architectures.
fn join(mut artifact: Value, root: &Path) -> Result<Option<Value>> {
    let executable = artifact["executable"].as_str().map(PathBuf::from);
    let files = artifact["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut joined = Vec::new();
    for file in files.map(Path::new) {
        let Ok(inner) = file.strip_prefix(root.join(UNIVERSAL_PARTS[0].name)) else { continue };
        let is_image =
            executable.as_deref() == Some(file) || file.extension() == Some("dylib".as_ref());
        let parts = UNIVERSAL_PARTS.map(|target| root.join(target.name).join(inner));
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
