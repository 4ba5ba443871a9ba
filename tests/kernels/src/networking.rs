//! Addresses, packets, protocols and traffic.

use crate::harness::Bench;
use crate::inputs::{opaque, Inputs};
use std::net::Ipv4Addr;
use std::time::Duration;

pub fn run(bench: &Bench, d: &Inputs) {
    addresses(bench, d);
    packets(bench, d);
    protocols(bench, d);
    traffic(bench, d);
}

struct Route {
    network: u32,
    prefix_length: u8,
    port: u8,
}

#[inline(never)]
fn best_route(routes: &[Route], address: u32) -> Option<u8> {
    let matching = routes
        .iter()
        .filter(|it| (it.network ^ address).leading_zeros() >= it.prefix_length.into());
    matching.max_by_key(|it| it.prefix_length).map(|it| it.port)
}

#[inline(never)]
fn count_public_peers(peers: &[Ipv4Addr]) -> usize {
    let is_local = |it: &Ipv4Addr| it.is_private() || it.is_loopback() || it.is_link_local();
    peers.iter().filter(|it| !is_local(it) && !it.is_multicast()).count()
}

/// The start and the length of the groups that each IPv6 address would write as `::`.
#[inline(never)]
fn elided_groups(addresses: &[[u16; 8]]) -> Vec<(u8, u8)> {
    let longest = |groups: &[u16; 8]| {
        let (mut best, mut length) = ((0, 0), 0);
        for (i, &group) in groups.iter().enumerate() {
            length = if group == 0 { length + 1 } else { 0 };
            if length > best.1 {
                best = (i as u8 + 1 - length, length);
            }
        }
        best
    };
    addresses.iter().map(longest).collect()
}

#[inline(never)]
fn anonymise_clients(clients: &mut [u128], kept_bits: &[u8]) {
    for (client, &kept) in clients.iter_mut().zip(kept_bits) {
        *client &= u128::MAX.checked_shl(128 - u32::from(kept)).unwrap_or(0);
    }
}

#[inline(never)]
fn lease_addresses(in_use: &[u64], wanted: usize) -> Vec<u32> {
    let free = in_use.iter().enumerate().flat_map(|(word, &bits)| {
        (0..64).filter(move |bit| bits >> bit & 1 == 0).map(move |bit| word as u32 * 64 + bit)
    });
    free.take(wanted).collect()
}

fn addresses(bench: &Bench, d: &Inputs) {
    let route = |(&network, &port): (&u32, &u8)| Route { network, prefix_length: port % 25, port };
    let routes: Vec<Route> = d.u32s[..2000].iter().zip(&d.bytes).map(route).collect();
    bench.read("best_route", || best_route(&routes, opaque(0xc000_0211)));
    let peers: Vec<Ipv4Addr> = d.u32s[..1500].iter().map(|&it| it.into()).collect();
    bench.read("count_public_peers", || count_public_peers(&peers));
    let groups = d.choices(&[0, 0, 0, 0x2001, 0xdb8, 1]);
    let long: Vec<[u16; 8]> = groups.windows(8).map(|it| it.try_into().unwrap()).collect();
    bench.read("elided_groups", || elided_groups(&long[..250]));
    let clients: Vec<u128> = d.u64s[..800].iter().map(|&n| u128::from(n).pow(2)).collect();
    let kept_bits = d.choices(&[0, 48, 56, 64, 112]);
    bench.write("anonymise_clients", clients, |it| anonymise_clients(it, &kept_bits));
    let in_use: Vec<u64> = d.u64s.windows(3).map(|it| it[0] | it[1] | it[2]).collect();
    bench.read("lease_addresses", || lease_addresses(&in_use, opaque(250)));
}

#[derive(Clone, Copy, Debug)]
struct Packet {
    port: u16,
    length: u16,
    hops_left: u8,
    flags: u8,
}

#[inline(never)]
fn forward_packets(out: &mut Vec<Packet>, arrived: &[Packet], mtu: u16) {
    out.clear();
    out.extend(arrived.iter().filter(|it| it.length <= mtu).filter_map(|packet| {
        Some(Packet { hops_left: packet.hops_left.checked_sub(1)?, ..*packet })
    }));
}

enum Rule {
    Port(u16),
    Ports(u16, u16),
    Flags { mask: u8, set: u8 },
    LongerThan(u16),
}

#[inline(never)]
fn firewall_hits(rules: &[Rule], packets: &[Packet]) -> Vec<u32> {
    let mut hits = vec![0; rules.len() + 1];
    for packet in packets {
        let rule = rules.iter().position(|rule| match *rule {
            Rule::Port(port) => packet.port == port,
            Rule::Ports(first, last) => (first..=last).contains(&packet.port),
            Rule::Flags { mask, set } => packet.flags & mask == set,
            Rule::LongerThan(length) => packet.length > length,
        });
        hits[rule.unwrap_or(rules.len())] += 1;
    }
    hits
}

#[inline(never)]
fn bytes_on_the_wire(packets: &[Packet], cell: u32) -> u32 {
    packets.iter().map(|it| (u32::from(it.length).max(64) + 8).div_ceil(cell) * (cell + 5)).sum()
}

#[inline(never)]
fn fragment_message(message: &[u8], id: u16, mtu: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(message.len() * 2);
    let mut pieces = message.chunks(mtu).enumerate().peekable();
    while let Some((index, piece)) = pieces.next() {
        let more = u16::from(pieces.peek().is_some()) << 15;
        out.extend_from_slice(&id.to_be_bytes());
        out.extend_from_slice(&(index as u16 | more).to_be_bytes());
        out.push(piece.len() as u8);
        out.extend_from_slice(piece);
    }
    out
}

#[inline(never)]
fn receive_queues(flows: &[u32], key: u64) -> [u16; 8] {
    let mut queues = [0; 8];
    for flow in flows {
        let mut hash = 0;
        for bit in 0..32 {
            if flow & (0x8000_0000 >> bit) != 0 {
                hash ^= (key >> (32 - bit)) as u32;
            }
        }
        queues[hash as usize % queues.len()] += 1;
    }
    queues
}

fn packets(bench: &Bench, d: &Inputs) {
    let packet = |&n: &u64| Packet {
        port: n as u16 % 2048,
        length: (n >> 16) as u16 % 1600,
        hops_left: (n >> 32) as u8 % 32,
        flags: (n >> 40) as u8,
    };
    let packets: Vec<Packet> = d.u64s[..1500].iter().map(packet).collect();
    bench.write("forward_packets", Vec::new(), |it| forward_packets(it, &packets, opaque(1500)));
    let rules = vec![
        Rule::Port(22),
        Rule::Flags { mask: 7, set: 3 },
        Rule::Port(443),
        Rule::LongerThan(1500),
        Rule::Ports(1024, 1800),
    ];
    bench.read("firewall_hits", || firewall_hits(opaque(&rules), &packets[..400]));
    bench.read("bytes_on_the_wire", || bytes_on_the_wire(&packets, opaque(48)));
    bench.read("fragment_message", || fragment_message(&d.bytes, opaque(7), opaque(20)));
    bench.read("receive_queues", || receive_queues(&d.u32s[..120], d.u64s[0]));
}

#[inline(never)]
fn strip_telnet_commands(stream: &[u8]) -> Vec<u8> {
    enum State {
        Data,
        Command,
        Argument,
    }
    let (mut data, mut state) = (Vec::new(), State::Data);
    for &byte in stream {
        state = match (state, byte) {
            (State::Data, 255) => State::Command,
            (State::Data, _) | (State::Command, 255) => {
                data.push(byte);
                State::Data
            }
            (State::Command, 251..=254) => State::Argument,
            (State::Command | State::Argument, _) => State::Data,
        };
    }
    data
}

#[inline(never)]
fn dns_questions(names: &[String]) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    for name in names {
        for label in name.split('.') {
            out.push(u8::try_from(label.len()).ok().filter(|length| (1..64).contains(length))?);
            out.extend(label.bytes().map(|byte| byte.to_ascii_lowercase()));
        }
        out.extend([0, 0, 1, 0, 1]);
    }
    Some(out)
}

#[inline(never)]
fn count_subscribed(topics: &[String], pattern: &str) -> usize {
    let is_match = |topic: &str| {
        let mut levels = topic.split('/');
        for wanted in pattern.split('/') {
            match (wanted, levels.next()) {
                ("#", _) => return true,
                ("+", Some(_)) => {}
                (_, Some(level)) if level == wanted => {}
                _ => return false,
            }
        }
        levels.next().is_none()
    };
    topics.iter().filter(|topic| is_match(topic)).count()
}

/// The sum of the segment sizes that a list of TCP options announces.
#[inline(never)]
fn announced_segment_sizes(mut options: &[u8]) -> Result<u32, usize> {
    let mut total = 0;
    loop {
        options = match options {
            [] | [0, ..] => return Ok(total),
            [1, rest @ ..] => rest,
            [2, 4, high, low, rest @ ..] => {
                total += u32::from(u16::from_be_bytes([*high, *low]));
                rest
            }
            [_, length @ 2..=255, ..] => {
                options.get(usize::from(*length)..).ok_or(options.len())?
            }
            _ => return Err(options.len()),
        };
    }
}

#[inline(never)]
fn manchester_encode(out: &mut [u16], frame: &[u8]) {
    for (symbols, &byte) in out.iter_mut().zip(frame) {
        *symbols =
            (0..8).rev().fold(0, |it, bit| it << 2 | if byte >> bit & 1 == 1 { 1 } else { 2 });
    }
}

fn protocols(bench: &Bench, d: &Inputs) {
    let stream = d.choices(b"login: guest, 24 rows\r\n\xff\xff\xfb");
    bench.read("strip_telnet_commands", || strip_telnet_commands(&stream[..1500]));
    let words = d.choices(&["mail", "Kitchen", "eu-west", "status", "garage"]);
    let names: Vec<String> = words.chunks(2).take(60).map(|it| it.join(".") + ".example").collect();
    bench.read("dns_questions", || dns_questions(&names));
    let topics: Vec<String> = words.chunks(4).take(80).map(|it| it.join("/")).collect();
    bench.read("count_subscribed", || count_subscribed(&topics, opaque("+/garage/+/#")));
    let options = d.choices::<&[u8]>(&[&[1], &[2, 4, 5, 180], &[3, 3, 7], &[4, 2]])[..800].concat();
    bench.read("announced_segment_sizes", || announced_segment_sizes(&options));
    bench.write("manchester_encode", vec![0; 1500], |it| manchester_encode(it, &d.bytes));
}

#[inline(never)]
fn admitted_requests(arrivals: &[u64], tokens_per_tick: u64, burst: u64) -> Vec<bool> {
    let (mut tokens, mut last) = (burst, 0);
    let admit = |&now: &u64| {
        tokens = tokens.saturating_add((now - last).saturating_mul(tokens_per_tick)).min(burst);
        last = now;
        let is_admitted = tokens >= 1000;
        if is_admitted {
            tokens -= 1000;
        }
        is_admitted
    };
    arrivals.iter().map(admit).collect()
}

#[inline(never)]
fn retransmission_timeout(round_trips: &[Duration]) -> Option<Duration> {
    let (&first, rest) = round_trips.split_first()?;
    let (mean, spread) = rest.iter().fold((first, first / 2), |(mean, spread), &sample| {
        ((mean * 7 + sample) / 8, (spread * 3 + mean.abs_diff(sample)) / 4)
    });
    Some(mean + spread * 4)
}

#[inline(never)]
fn count_replayed(sequence_numbers: &[u16]) -> usize {
    let (mut newest, mut seen, mut replayed) = (0_u16, 0_u64, 0);
    for &number in sequence_numbers {
        let ahead = number.wrapping_sub(newest) as i16;
        if ahead > 0 {
            seen = seen.checked_shl(ahead as u32).unwrap_or(0) | 1;
            newest = number;
        } else if ahead <= -64 || seen & (1 << -ahead) != 0 {
            replayed += 1;
        } else {
            seen |= 1 << -ahead;
        }
    }
    replayed
}

#[inline(never)]
fn round_robin_load(requests: &[u16], healthy: &[bool]) -> Vec<u64> {
    let mut load = vec![0; healthy.len()];
    let servers = (0..healthy.len()).filter(|&server| healthy[server]).cycle();
    for (&size, server) in requests.iter().zip(servers) {
        load[server] += u64::from(size);
    }
    load
}

#[inline(never)]
fn failure_summary(responses: &[Result<u16, std::io::ErrorKind>]) -> (u32, u32, u32) {
    responses.iter().fold((0, 0, 0), |(client, server, timeouts), response| match response {
        Ok(400..=499) => (client + 1, server, timeouts),
        Ok(504) | Err(std::io::ErrorKind::TimedOut) => (client, server, timeouts + 1),
        Ok(500..) | Err(_) => (client, server + 1, timeouts),
        Ok(_) => (client, server, timeouts),
    })
}

fn traffic(bench: &Bench, d: &Inputs) {
    let arrivals: Vec<u64> = d.sorted[..1200].iter().map(|&it| u64::from(it >> 14)).collect();
    bench.read("admitted_requests", || admitted_requests(&arrivals, opaque(13), opaque(5000)));
    let round_trips: Vec<_> = d.u16s.iter().map(|&it| Duration::from_micros(it.into())).collect();
    bench.read("retransmission_timeout", || retransmission_timeout(&round_trips[..250]));
    let numbers: Vec<u16> = (0..1200).zip(&d.u16s).map(|(i, jitter)| 2 * i + jitter % 9).collect();
    bench.read("count_replayed", || count_replayed(&numbers));
    let healthy = vec![true, true, false, true, true, true, false];
    bench.read("round_robin_load", || round_robin_load(&d.u16s[..1200], opaque(&healthy)));
    let (slow, reset) = (std::io::ErrorKind::TimedOut, std::io::ErrorKind::ConnectionReset);
    let statuses = [200, 200, 200, 200, 200, 304, 404, 500, 504].map(Ok);
    let responses = d.choices(&[&statuses[..], &[Err(slow), Err(reset)]].concat());
    bench.read("failure_summary", || failure_summary(&responses[..1500]));
}
