//! Starts a file server on loopback, and fetches a file from it.

use super::{Trial, outcomes};
use crate::{Result, process};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::time::Duration;

const CPU_SECONDS: u32 = 60;

pub fn run(trial: &Trial, log: &mut File) -> Result<()> {
    // The log says why a build failed.
    let built = process::executables(&mut trial.command("build", log)?);
    let Some(program) = built.ok().and_then(|mut all| all.pop()) else { return Ok(()) };
    let served = trial.home.join("served");
    let contents: String = (0..50_000).map(|number| format!("{number}\n")).collect();
    fs::create_dir_all(&served)?;
    fs::write(served.join("numbers.txt"), &contents)?;

    let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
    let mut server = trial.launch(&program, CPU_SECONDS);
    server.args(["--interfaces", "127.0.0.1", "--port", &port.to_string()]).arg(served);
    let mut server = server.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let tests = [
        ("serves a file", "/numbers.txt", " 200 ", &*contents),
        ("lists a folder", "/", " 200 ", "numbers.txt"),
        ("reports an absent file", "/absent", " 404 ", ""),
    ];
    let results = tests.map(|(name, path, status, part)| {
        let reply = get(&mut server, port, path).unwrap_or_default();
        let has_status = reply.lines().next().is_some_and(|line| line.contains(status));
        (name, if has_status && reply.contains(part) { "ok" } else { "FAILED" })
    });
    if server.try_wait()?.is_none() {
        // `timeout` passes this signal on, which it could not do with that of `Child::kill`.
        process::run(Command::new("sh").args(["-c", &format!("kill {}", server.id())]))?;
        server.wait()?;
    }
    Ok(write!(log, "\n{}", outcomes::format_suite("server", results.into_iter()))?)
}

/// Waits for the server to listen, for as long as it lives.
fn get(server: &mut Child, port: u16, path: &str) -> io::Result<String> {
    let mut stream = loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
            Err(_) if server.try_wait()?.is_none() => std::thread::sleep(Duration::from_millis(50)),
            connected => break connected?,
        }
    };
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    Ok(reply)
}
