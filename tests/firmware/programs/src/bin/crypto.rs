//! A secure link: keys from SHA-256, and packets sealed and opened with ChaCha20-Poly1305.
#![no_std]
#![no_main]

use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};
use programs::{Checksum, Noise};
use sha2::{Digest, Sha256};

board::on_panic!(exit);

#[board::entry]
fn main() -> ! {
    let (mut checksum, mut noise) = (Checksum::start(), Noise::start());
    let (mut secret, mut packet, mut nonce) = ([0; 100], [0; 256], [0; 12]);
    for round in 0..20 {
        noise.fill(&mut secret);
        noise.fill(&mut nonce);
        let key = Sha256::new().chain_update(b"session").chain_update(secret).finalize();
        let cipher = ChaCha20Poly1305::new(&key);
        let packet = &mut packet[..noise.word() as usize % 256];
        noise.fill(packet);
        let header = [round, packet.len() as u8];
        let mut tag = cipher.encrypt_inout_detached(&nonce.into(), &header, packet.into()).unwrap();
        checksum.bytes(&tag);
        tag[0] ^= u8::from(round % 5 == 0);
        match cipher.decrypt_inout_detached(&nonce.into(), &header, packet.into(), &tag) {
            Ok(()) => checksum.bytes(&Sha256::digest(packet)),
            Err(_) => checksum.word(0),
        }
    }
    checksum.finish()
}
