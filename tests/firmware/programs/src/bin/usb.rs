//! A USB serial port that echoes in capitals, by usb-device, with a scripted host. Nothing is tuned
//! on it.
#![no_std]
#![no_main]

use core::hint::black_box;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use programs::Checksum;
use usb_device::bus::{PollResult, UsbBus, UsbBusAllocator};
use usb_device::endpoint::{EndpointAddress, EndpointType};
use usb_device::prelude::*;
use usb_device::{Result, UsbDirection};
use usbd_serial::{SerialPort, USB_CLASS_CDC};

board::on_panic!(exit);

/// The host reads the descriptors and strings, sets an address and a configuration, and opens the port.
const REQUESTS: [[u8; 8]; 9] = [
    [0x80, 6, 0, 1, 0, 0, 18, 0],
    [0x00, 5, 9, 0, 0, 0, 0, 0],
    [0x80, 6, 0, 2, 0, 0, 255, 0],
    [0x80, 6, 0, 3, 0, 0, 255, 0],
    [0x80, 6, 2, 3, 9, 4, 255, 0],
    [0x80, 6, 0, 15, 0, 0, 255, 0],
    [0x00, 9, 1, 0, 0, 0, 0, 0],
    [0xa1, 0x21, 0, 0, 0, 0, 7, 0],
    [0x21, 0x22, 3, 0, 0, 0, 0, 0],
];
/// The polls that each request is given.
const PAUSE: u32 = 16;

static POLLS: AtomicU32 = AtomicU32::new(0);
static SENT: AtomicU32 = AtomicU32::new(0);

fn request() -> Option<&'static [u8; 8]> {
    black_box(&REQUESTS).get((POLLS.load(Relaxed) / PAUSE) as usize)
}

fn record(word: u32) {
    SENT.store(SENT.load(Relaxed).rotate_left(3).wrapping_add(word), Relaxed);
}

struct Bus {
    endpoints: usize,
}

impl UsbBus for Bus {
    fn alloc_ep(
        &mut self,
        direction: UsbDirection,
        wanted: Option<EndpointAddress>,
        _: EndpointType,
        _: u16,
        _: u8,
    ) -> Result<EndpointAddress> {
        self.endpoints += usize::from(wanted.is_none());
        Ok(wanted.unwrap_or(EndpointAddress::from_parts(self.endpoints, direction)))
    }

    fn poll(&self) -> PollResult {
        black_box(match (POLLS.load(Relaxed) % PAUSE, request()) {
            (0, Some(_)) => PollResult::Data { ep_out: 0, ep_in_complete: 0, ep_setup: 1 },
            (_, Some(_)) => PollResult::Data { ep_out: 0, ep_in_complete: 1, ep_setup: 0 },
            (_, None) => PollResult::Data { ep_out: 4, ep_in_complete: 8, ep_setup: 0 },
        })
    }

    fn read(&self, _: EndpointAddress, buffer: &mut [u8]) -> Result<usize> {
        let packet: &[u8] = request().map_or(black_box(b"a line of text\r\n"), |request| request);
        buffer.get_mut(..packet.len()).ok_or(UsbError::BufferOverflow)?.copy_from_slice(packet);
        Ok(packet.len())
    }

    fn write(&self, _: EndpointAddress, packet: &[u8]) -> Result<usize> {
        packet.iter().for_each(|&byte| record(byte.into()));
        black_box(Ok(packet.len()))
    }

    fn set_device_address(&self, address: u8) {
        record(address.into());
    }

    fn set_stalled(&self, _: EndpointAddress, is_stalled: bool) {
        record(is_stalled.into());
    }

    fn is_stalled(&self, _: EndpointAddress) -> bool {
        black_box(false)
    }

    fn enable(&mut self) {}
    fn reset(&self) {}
    fn suspend(&self) {}
    fn resume(&self) {}
}

#[board::entry]
fn main() -> ! {
    let mut checksum = Checksum::start();
    let bus = UsbBusAllocator::new(Bus { endpoints: 0 });
    let mut port = SerialPort::new(&bus);
    let strings = StringDescriptors::default().product("Echo").serial_number("1");
    let builder = UsbDeviceBuilder::new(&bus, UsbVidPid(0x1209, 1)).strings(&[strings]).unwrap();
    let mut device = builder.device_class(USB_CLASS_CDC).build();
    let mut buffer = [0; 64];
    for poll in 0..500 {
        POLLS.store(poll, Relaxed);
        if device.poll(&mut [&mut port])
            && request().is_none()
            && let Ok(length) = port.read(&mut buffer)
        {
            buffer[..length].make_ascii_uppercase();
            _ = port.write(&buffer[..length]);
        }
        checksum.word(SENT.load(Relaxed));
    }
    assert!(device.state() == UsbDeviceState::Configured && port.dtr());
    checksum.finish()
}
