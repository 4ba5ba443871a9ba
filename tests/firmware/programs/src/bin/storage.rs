//! A data logger: files on a FAT16 card in memory, by embedded-sdmmc. Nothing is tuned on it.
#![no_std]
#![no_main]

use core::cell::RefCell;
use core::convert::Infallible;
use embedded_sdmmc::{Block, BlockCount, BlockDevice, BlockIdx, Error, Mode};
use embedded_sdmmc::{TimeSource, Timestamp, VolumeIdx, VolumeManager};
use programs::{Checksum, Noise};

board::on_panic!(exit);

/// The first blocks of a larger card.
struct Card(RefCell<[[u8; 512]; 64]>);

impl Card {
    fn format(&self) {
        let [partitions, volume, table, ..] = &mut *self.0.borrow_mut();
        // One partition of 4,200 blocks, from the second block on.
        partitions[450..462].copy_from_slice(&[6, 0, 0, 0, 1, 0, 0, 0, 0x68, 0x10, 0, 0]);
        // A block to a cluster, one table of 17 blocks, and 32 entries in the root.
        volume[11..24].copy_from_slice(&[0, 2, 1, 1, 0, 1, 32, 0, 0x68, 0x10, 0xf8, 17, 0]);
        table[..4].copy_from_slice(&[0xf8, 0xff, 0xff, 0xff]);
        for block in [partitions, volume] {
            block[510..].copy_from_slice(&[0x55, 0xaa]);
        }
    }
}

impl BlockDevice for &Card {
    type Error = Infallible;

    fn read(&self, blocks: &mut [Block], first: BlockIdx) -> Result<(), Infallible> {
        let stored = &self.0.borrow()[first.0 as usize..];
        blocks.iter_mut().zip(stored).for_each(|(block, stored)| block.contents = *stored);
        Ok(())
    }

    fn write(&self, blocks: &[Block], first: BlockIdx) -> Result<(), Infallible> {
        let stored = &mut self.0.borrow_mut()[first.0 as usize..];
        blocks.iter().zip(stored).for_each(|(block, stored)| *stored = block.contents);
        Ok(())
    }

    fn num_blocks(&self) -> Result<BlockCount, Infallible> {
        Ok(BlockCount(4201))
    }
}

struct Clock;

impl TimeSource for Clock {
    fn get_timestamp(&self) -> Timestamp {
        Timestamp::from_fat(core::hint::black_box(0x5a21), 0x6000)
    }
}

fn log(card: &Card, checksum: &mut Checksum) -> Result<(), Error<Infallible>> {
    let (manager, mut noise) = (VolumeManager::new(card, Clock), Noise::start());
    let volume = manager.open_volume(VolumeIdx(0))?;
    let root = volume.open_root_dir()?;
    root.make_dir_in_dir("LOGS")?;
    let folder = root.open_dir("LOGS")?;
    let mut record = [0; 90];
    for name in ["A.BIN", "B.BIN", "EVENTS.LOG"].iter().cycle().take(60) {
        noise.fill(&mut record);
        folder.open_file_in_dir(*name, Mode::ReadWriteCreateOrAppend)?.write(&record)?;
    }
    folder.delete_entry_in_dir("A.BIN")?;
    let file = folder.open_file_in_dir("EVENTS.LOG", Mode::ReadOnly)?;
    file.seek_from_start(100)?;
    while !file.is_eof() {
        let length = file.read(&mut record)?;
        checksum.bytes(&record[..length]);
    }
    Ok(())
}

#[board::entry]
fn main() -> ! {
    let (mut checksum, card) = (Checksum::start(), Card(RefCell::new([[0; _]; _])));
    card.format();
    log(&card, &mut checksum).unwrap();
    checksum.bytes(card.0.borrow()[..24].as_flattened());
    checksum.finish()
}
