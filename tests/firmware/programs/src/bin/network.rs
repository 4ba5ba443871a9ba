//! TCP and UDP over an Ethernet that is looped back, by smoltcp. A panic prints its message.
#![no_std]
#![no_main]

use heapless::{Deque, Vec};
use programs::{Checksum, Noise};
use smoltcp::iface::{Config, Interface, SocketSet, SocketStorage};
use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::socket::{tcp, udp};
use smoltcp::time::Instant;
use smoltcp::wire::{EthernetAddress, IpAddress, IpCidr};

board::on_panic!(print);

const FRAME_SIZE: usize = 590;
const ADDRESS: IpAddress = IpAddress::v4(10, 0, 0, 1);

struct Frame(Vec<u8, FRAME_SIZE>);
struct Wire(Deque<Frame, 8>);

impl phy::RxToken for Frame {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl phy::TxToken for &mut Wire {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, write: F) -> R {
        let mut frame = Vec::new();
        frame.resize(length, 0).unwrap();
        let result = write(&mut frame);
        _ = self.0.push_back(Frame(frame));
        result
    }
}

impl phy::Device for Wire {
    type RxToken<'a> = Frame;
    type TxToken<'a> = &'a mut Wire;

    fn receive(&mut self, _: Instant) -> Option<(Frame, &mut Wire)> {
        Some((self.0.pop_front()?, self))
    }

    fn transmit(&mut self, _: Instant) -> Option<&mut Wire> {
        (!self.0.is_full()).then_some(self)
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        (capabilities.medium, capabilities.max_transmission_unit) = (Medium::Ethernet, FRAME_SIZE);
        capabilities
    }
}

#[board::entry]
fn main() -> ! {
    let (mut checksum, mut noise) = (Checksum::start(), Noise::start());
    let mut wire = Wire(Deque::new());
    let config = Config::new(EthernetAddress([2, 0, 0, 0, 0, 1]).into());
    let mut interface = Interface::new(config, &mut wire, Instant::ZERO);
    interface.update_ip_addrs(|addresses| addresses.push(IpCidr::new(ADDRESS, 24)).unwrap());

    let [a, b, c, d, e, f] = &mut [[0; 1024]; 6];
    let [g, h] = &mut [[udp::PacketMetadata::EMPTY; 4]; 2];
    let mut storage = [SocketStorage::EMPTY; 3];
    let mut sockets = SocketSet::new(&mut storage[..]);
    let [server, client] = [(a, b), (c, d)].map(|(input, output)| {
        let [input, output] = [input, output].map(|bytes| tcp::SocketBuffer::new(&mut bytes[..]));
        sockets.add(tcp::Socket::new(input, output))
    });
    let [input, output] = [(g, e), (h, f)]
        .map(|(headers, bytes)| udp::PacketBuffer::new(&mut headers[..], &mut bytes[..]));
    let beacon = sockets.add(udp::Socket::new(input, output));
    sockets.get_mut::<udp::Socket>(beacon).bind(53).unwrap();
    sockets.get_mut::<tcp::Socket>(server).listen(80).unwrap();
    sockets
        .get_mut::<tcp::Socket>(client)
        .connect(interface.context(), (ADDRESS, 80), 50_000)
        .unwrap();

    let (mut buffer, mut received) = ([0; 300], 0);
    for step in 0..100_i32 {
        interface.poll(Instant::from_millis(step * 20), &mut wire, &mut sockets);
        let client = sockets.get_mut::<tcp::Socket>(client);
        if step == 90 {
            client.close();
        } else if client.can_send() {
            noise.fill(&mut buffer);
            client.send_slice(&buffer[..noise.word() as usize % 300]).unwrap();
        }
        if let Ok(length) = sockets.get_mut::<tcp::Socket>(server).recv_slice(&mut buffer) {
            checksum.bytes(&buffer[..length]);
            received += length;
        }
        let beacon = sockets.get_mut::<udp::Socket>(beacon);
        _ = beacon.send_slice(&step.to_be_bytes(), (ADDRESS, 53));
        if let Ok((bytes, _)) = beacon.recv() {
            checksum.bytes(bytes);
        }
    }
    assert!(received > 5000);
    checksum.finish()
}
