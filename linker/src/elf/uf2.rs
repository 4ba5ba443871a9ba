//! UF2, the format that a board's boot loader takes as a file on a USB drive (Microsoft's "USB
//! Flashing Format"). It is a list of blocks of 512 bytes, each of which holds one page of flash and
//! says where that goes.

use crate::put::Put;
use crate::{Error, Result};
use std::collections::BTreeMap;

/// The one size of payload that every boot loader takes.
const PAGE: u32 = 256;
const BLOCK_SIZE: usize = 512;

/// The kind of chip that an image is for. A boot loader ignores the blocks of other families.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Uf2Family(Option<u32>);

const RP2040: u32 = 0xe48b_ff56;

/// Common Arm and RISC-V chips of the specification's list, by its names.
#[rustfmt::skip]
const FAMILIES: &[(&str, u32)] = &[
    ("at32f415", 0xa0c9_7b8e), ("bl602", 0xde12_70b7), ("ch32v", 0x699b_62ec),
    ("esp32c2", 0x2b88_d29c), ("esp32c3", 0xd42b_a06c), ("esp32c5", 0xf71c_0343),
    ("esp32c6", 0x540d_df62), ("esp32h2", 0x3327_26f6), ("esp32p4", 0x3d30_8e94),
    ("gd32f350", 0x31d2_28c6), ("gd32vf103", 0x9af0_3e33), ("kl32l2", 0x7f83_e793),
    ("lpc55", 0x2abc_77ec), ("mimxrt10xx", 0x4fb2_d5bd), ("nrf52", 0x1b57_745f),
    ("nrf52820", 0x820d_9a5f), ("nrf52833", 0x621e_937a), ("nrf52840", 0xada5_2840),
    ("ra4m1", 0x7be8_976d), ("rp2040", RP2040), ("rp2350-arm-s", 0xe48b_ff59),
    ("rp2350-arm-ns", 0xe48b_ff5b), ("rp2350-riscv", 0xe48b_ff5a), ("samd21", 0x68ed_2b88),
    ("samd51", 0x5511_4460), ("saml21", 0x1851_780a), ("stm32f0", 0x6478_24b6),
    ("stm32f1", 0x5ee2_1072), ("stm32f2", 0x5d1a_0a2e), ("stm32f3", 0x6b84_6188),
    ("stm32f4", 0x5775_5a57), ("stm32f407", 0x6d09_22fa), ("stm32f7", 0x53b8_0f00),
    ("stm32g0", 0x300f_5633), ("stm32g4", 0x4c71_240a), ("stm32h5", 0x4e8f_1c5d),
    ("stm32h7", 0x6db6_6082), ("stm32l0", 0x202e_3a91), ("stm32l1", 0x1e1f_432d),
    ("stm32l4", 0x00ff_6919), ("stm32l5", 0x0424_0bdf), ("stm32wb", 0x70d1_6653),
    ("stm32wl", 0x2146_0ff0),
];

impl Uf2Family {
    /// From a chip's name in any case, a number after `0x`, or `none`.
    pub fn named(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let number = name.strip_prefix("0x").and_then(|it| u32::from_str_radix(it, 16).ok());
        match number.or(FAMILIES.iter().find(|row| row.0 == name).map(|row| row.1)) {
            None if name != "none" => {
                let names: Vec<_> = FAMILIES.iter().map(|row| row.0).collect();
                Err(Error::new(format!("`{text}` is no UF2 family that brine knows")).help(
                    format!(
                        "give its number, such as `0xe48bff56`, or `none`, or one of {}",
                        names.join(", ")
                    ),
                ))
            }
            id => Ok(Self(id)),
        }
    }
}

/// `pieces` are bytes with their addresses. The rest of a page that they touch is zeros.
pub fn write<'p>(pieces: impl Iterator<Item = (u32, &'p [u8])>, family: Uf2Family) -> Vec<u8> {
    const HAS_FAMILY: u32 = 0x2000;
    let mut pages = BTreeMap::new();
    for (mut address, mut bytes) in pieces {
        while !bytes.is_empty() {
            let page = pages.entry(address / PAGE * PAGE).or_insert([0; PAGE as usize]);
            let room = &mut page[(address % PAGE) as usize..];
            let (part, rest) = bytes.split_at(bytes.len().min(room.len()));
            room[..part.len()].copy_from_slice(part);
            (address, bytes) = (address.wrapping_add(part.len() as u32), rest);
        }
    }
    if family.0 == Some(RP2040) {
        fill_sectors(&mut pages);
    }

    let mut out = Vec::with_capacity(BLOCK_SIZE * pages.len());
    let (flags, id) = family.0.map_or((0, 0), |id| (HAS_FAMILY, id));
    for ((&address, page), number) in pages.iter().zip(0..) {
        for word in [0x0a32_4655, 0x9e5d_5157, flags, address, PAGE, number, pages.len() as u32, id]
        {
            out.u32(word);
        }
        out.bytes(page);
        out.resize(out.len().next_multiple_of(BLOCK_SIZE) - 4, 0);
        out.u32(0x0ab1_6f30);
    }
    out
}

/// The RP2040 tells from a block's number when to erase a sector of flash (its erratum E14), so every
/// sector but the last must have all its pages.
fn fill_sectors(pages: &mut BTreeMap<u32, [u8; PAGE as usize]>) {
    const FLASH: std::ops::Range<u32> = 0x1000_0000..0x1100_0000;
    const SECTOR: u32 = 4096;
    let in_flash: Vec<_> = pages.range(FLASH).map(|(&address, _)| address).collect();
    for sector in in_flash.chunk_by(|a, b| a / SECTOR == b / SECTOR) {
        let start = sector[0] / SECTOR * SECTOR;
        for address in
            (start..(start + SECTOR).min(in_flash[in_flash.len() - 1])).step_by(PAGE as usize)
        {
            pages.entry(address).or_insert([0; PAGE as usize]);
        }
    }
}
