//! Prints the defmt frames on standard input, given the path of the image that sent them.

use defmt_decoder::{DecodeError, Table};
use std::io::Read;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let image = std::fs::read(std::env::args_os().nth(1).ok_or("name the image")?)?;
    let table = Table::parse(&image)?.ok_or("the image has no section `.defmt`")?;
    let locations = table.get_locations(&image)?;
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let mut stream = table.new_stream_decoder();
    stream.received(&bytes);
    loop {
        let frame = match stream.decode() {
            Err(DecodeError::UnexpectedEof) => return Ok(()),
            frame => frame?,
        };
        let place =
            locations.get(&frame.index()).ok_or("DWARF does not say where a frame is from")?;
        let file = place.file.file_name().unwrap_or_default().display();
        println!("{} in {} at {file}:{}", frame.display(false), place.module, place.line);
    }
}
