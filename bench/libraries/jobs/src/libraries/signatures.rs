//! ECDSA with libsecp256k1.

use secp256k1::ecdsa::{self, Signature};
use secp256k1::{Message, PublicKey, SecretKey};

const RECORD: usize = 32 + 33 + 64;

/// For each key and digest, a record of the digest, the public key and the signature.
pub fn sign(keys_and_digests: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    for [key, digest] in keys_and_digests.as_chunks::<32>().0.as_chunks().0 {
        let key = SecretKey::from_secret_bytes(*key).unwrap();
        records.extend(digest);
        records.extend(key.public_key().serialize());
        records.extend(ecdsa::sign(Message::from_digest(*digest), &key).serialize_compact());
    }
    records
}

/// Whether each record is valid. Every tenth is checked against another digest, and so is not.
pub fn verify(records: &[u8]) -> Vec<u8> {
    let is_valid = |(index, record): (usize, &[u8; RECORD])| {
        let (&(mut digest), rest) = record.split_first_chunk::<32>().unwrap();
        digest[0] ^= u8::from(index % 10 == 0);
        let key = PublicKey::from_slice(&rest[..33]).unwrap();
        let signature = Signature::from_compact(&rest[33..]).unwrap();
        u8::from(ecdsa::verify(&signature, Message::from_digest(digest), &key).is_ok())
    };
    records.as_chunks().0.iter().enumerate().map(is_valid).collect()
}
