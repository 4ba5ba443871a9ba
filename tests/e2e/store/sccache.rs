//! The recipe for a team: sccache with a Redis server. Two folders of caches stand for two machines.

use super::{Home, USUAL};
use crate::harness::*;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

/// The libraries `base`, `sys` and `top`. sccache stores nothing that is linked.
const LIBRARIES: u64 = 3;

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The set-up's, or else the one on the `PATH`.
fn sccache() -> String {
    let installed = brine_machines::unpacked_programs().join("sccache");
    if installed.exists() { installed.display().to_string() } else { "sccache".into() }
}

struct Redis {
    server: Child,
    port: u16,
}

impl Redis {
    fn start(home: &Home) -> Self {
        let port = free_port();
        let mut server = home.0.command("redis-server", &format!("--bind 127.0.0.1 --port {port}"));
        let server = server.args(["--save", ""]).stdout(Stdio::piped()).spawn().unwrap();
        let mut redis = Self { server, port };
        let mut log = BufReader::new(redis.server.stdout.as_mut().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("Ready to accept")), "Redis did not start");
        redis
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

/// A cache of brine's and a server of sccache's.
struct Machine<'m> {
    home: &'m Home,
    redis: &'m Redis,
    name: &'m str,
    port: u16,
}

impl Machine<'_> {
    fn direct(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SCCACHE_")) {
            command.env_remove(name);
        }
        let own = |what| self.home.0.path(&format!("{}.{what}", self.name));
        command
            .env("SCCACHE_SERVER_PORT", self.port.to_string())
            .env("SCCACHE_CONF", own("config"));
        command.env("SCCACHE_REDIS_ENDPOINT", format!("redis://127.0.0.1:{}", self.redis.port));
        command.env("BRINE_CACHE_DIR", own("cache")).env("RUSTC_WRAPPER", sccache());
        command.env("CARGO_INCREMENTAL", "0");
        command
    }

    fn sccache(&self, line: &str) -> Command {
        self.direct(self.home.0.command(sccache(), line))
    }

    /// Builds a new checkout, and returns how many hits and misses sccache has had so far.
    fn build(&self) -> [u64; 2] {
        self.home.check_out("checkout");
        self.direct(self.home.brine("checkout", "run -q")).succeeds().prints(USUAL);
        let report = self.sccache("--show-stats --stats-format=json").succeeds();
        let stats = &report.says("redis").messages()[0]["stats"];
        ["cache_hits", "cache_misses"]
            .map(|name| stats[name]["counts"]["Rust"].as_u64().unwrap_or(0))
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        _ = self.sccache("--stop-server").output();
    }
}

#[test]
fn a_second_machine_gets_its_libraries_from_redis() {
    if !(has_tool(&sccache()) && has_tool("redis-server")) {
        return;
    }
    let home = Home::new();
    let redis = Redis::start(&home);
    for (name, expected) in [("one", [0, LIBRARIES]), ("two", [LIBRARIES, 0])] {
        let machine = Machine { home: &home, redis: &redis, name, port: free_port() };
        home.0.write(&format!("{name}.config"), "");
        machine.sccache("--start-server").succeeds();
        assert_eq!(machine.build(), expected);
        assert_eq!(machine.build(), expected, "brine's own store comes first");
    }
}
